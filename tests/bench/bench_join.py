"""drover's own share of a join under the hub: all but the download and RKE2's start."""

import gzip
import hashlib
import io
import tarfile
import time
from datetime import datetime
from pathlib import Path

from measuring import row

from lab import Host, Lab, release, tool
from lab.hub_cluster import HubCluster, cluster_file, events_of
from lab.releases import Release, tar

PROGRAM_BYTES = 120_000_000
OBSERVER = Path(__file__).with_name("up_observer.py")


def heavy_release(folder: Path) -> Release:
    """The stand-in, with Go code in its program, as RKE2's is a large one."""
    light = release()
    with tarfile.open(light.artifact) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    if len(files["bin/rke2"]) > PROGRAM_BYTES / 2:
        return light
    ballast = tool("kube-apiserver").read_bytes() + tool("kubelet").read_bytes()
    # Python reads a zip application from its end.
    first_line, rest = io.BytesIO(files["bin/rke2"]).readline(), files["bin/rke2"]
    files["bin/rke2"] = first_line + ballast[:PROGRAM_BYTES] + rest
    heavy = Release(light.program, light.version, folder)
    folder.mkdir()
    content = gzip.compress(tar(files), compresslevel=6)
    heavy.artifact.write_bytes(content)
    heavy.checksums.write_text(f"{hashlib.sha256(content).hexdigest()}  {heavy.artifact.name}\n")
    return heavy


def time_of(events: list[dict], **fields: str) -> float:
    event = next(event for event in events if fields.items() <= event.items())
    return datetime.fromisoformat(event["time"]).timestamp()


def share_of_join(cluster: HubCluster, host: Host, role: str) -> list[dict]:
    command = cluster.join_command(role)
    host.copy_in(OBSERVER, "/root/observer.py")
    began = float(host.run(f"date +%s.%N; {command} >&2").stdout)
    # The observer would compete with drover for the cores until then.
    host.run("until [ -e /var/lib/rancher/rke2/agent/client-kubelet.key ]; do sleep 0.1; done")
    up = float(host.run(["python3", "/root/observer.py", role], timeout=300).stdout)
    cluster.wait_ready(host)

    events = events_of(host)

    def step(name: str, state: str) -> float:
        return time_of(events, step=name, state=state)

    unpacking = step("install", "done") - step("install", "running")
    downloading = step("download", "done") - step("download", "running")
    before = step("start", "done") - began - downloading - unpacking
    after = max(time_of(events, stage="ready") - up, 0)
    name = f"join with --{role}"
    return [
        row(f"{name}: from the command to RKE2's start", before, "s"),
        row(f"{name}: from a Ready Node to saying so", after, "s"),
        row(f"{name}: those two", before + after, "s", 1),
        row(f"{name}: those and unpacking RKE2's 120 MB", before + after + unpacking, "s", 1),
    ]


def measure(build: Path) -> list[dict]:
    with Lab() as lab:
        server, worker = lab.add_hosts("server", "worker")
        runtime = heavy_release(lab.new_path("release"))
        cluster = HubCluster(lab, build / "drover-hub", cluster_file(runtime))
        rows = share_of_join(cluster, server, "all-roles")
        # The new control plane is busy for a while, on the same cores.
        time.sleep(10)
        return rows + share_of_join(cluster, worker, "worker")
