"""From a new plan to the instruction of its image, which is one gzip layer of 140 MB."""

import itertools
import os
import re
import shutil
import statistics
import tarfile
import tempfile
import time
from pathlib import Path

from measuring import row

from lab import Site, tool, wait_for
from lab.images import Registry
from lab.rancher_standin import Management, Rancher
from lab.scenes.rancher_node import Node, sh

LAYER_BYTES = 140_000_000
PIECE_BYTES = 8_000_000
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kubelet", "kube-scheduler", "kubectl")
ROUNDS = 7


def write_layer(path: Path) -> int:
    """Pieces of Kubernetes's programs, which compress as a release does. Returns their number."""
    count = 0
    with tarfile.open(path, "w:gz", compresslevel=4) as layer:
        for program in itertools.cycle(PROGRAMS):
            with open(tool(program), "rb") as source:
                for _ in range(tool(program).stat().st_size // PIECE_BYTES):
                    if path.stat().st_size >= LAYER_BYTES:
                        return count
                    member = tarfile.TarInfo(f"piece-{count}")
                    member.size = PIECE_BYTES
                    layer.addfile(member, source)
                    count += 1


def write_packed_layer(path: Path) -> int:
    """One file that does not compress, as an installer image is mostly a .tar.gz."""
    with tarfile.open(path, "w:gz", compresslevel=1) as layer, open("/dev/urandom", "rb") as source:
        member = tarfile.TarInfo("release.tar.gz")
        member.size = LAYER_BYTES
        layer.addfile(member, source)
    return 1


def time_plan(node: Node, image: str, pieces: int) -> float:
    """Seconds from the write of the plan, with an empty cache and nothing waiting for the disk."""
    clock = node.site.new_path("clock")
    script = f"date +%s.%N >{clock}; [ $(ls | wc -l) = {pieces} ]"
    os.sync()
    node.machine.deliver({"instructions": [sh("clock", script, image=image)]})
    delivered = time.time()
    # The stand-in shares this process, and asking it would slow what is being measured.
    wait_for(clock.exists, 120, "the image's instruction")
    node.machine.wait_applied()
    for folder in (node.var / "work", node.dir / "state/images"):
        shutil.rmtree(folder, ignore_errors=True)
    assert not list(node.dir.rglob("sha256-*")), "the layer is still in a cache"
    return float(clock.read_text()) - delivered


def peak_resident_mib(node: Node) -> float:
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def pull(binary: Path, kind: str, write) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        layer = site.new_path("layer.tar.gz")
        pieces = write(layer)
        image = f"{Registry(site).host}/bench/layer:v1"
        site.run([tool("crane"), "append", "-f", layer, "-t", image])
        rancher = Rancher(site, Management(site))
        node = Node(site, rancher, binary).start()
        rancher.wait_for_watch()
        seconds = statistics.median(time_plan(node, image, pieces) for _ in range(ROUNDS))
        peak = peak_resident_mib(node)
    name = f"140 MB layer of {kind}"
    return [
        row(f"{name}: a new plan to its instruction (median)", seconds, "s", peer_budget=0.33),
        row(f"{name}: peak resident", peak, "MiB", 30),
    ]


def measure_peer(binary: Path) -> list[dict]:
    return pull(binary, "programs", write_layer) + pull(binary, "packed data", write_packed_layer)


def measure(build: Path) -> list[dict]:
    return measure_peer(build / "drover")
