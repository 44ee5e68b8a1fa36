"""What is slow to make and shared by all labs on this machine."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import pod_image

CACHE = Path("/var/cache/drover-dev")
KUBERNETES_VERSION = "1.34.3"
# The hosts' release, such as trixie.
DEBIAN = os.environ.get("DROVER_LAB_DEBIAN", "bookworm")

# Programs that scripts/setup unpacks, by the folder that holds them.
TOOLS = {
    f"kubernetes-{KUBERNETES_VERSION}": (
        "kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl crane"
    ),
    "debs/etcd-server/usr/bin": "etcd",
    "debs/etcd-client/usr/bin": "etcdctl",
    "debs/containerd/usr/bin": "containerd containerd-shim-runc-v2 ctr",
    "debs/runc/usr/sbin": "runc",
    "debs/containernetworking-plugins/usr/lib/cni": "bridge host-local loopback",
    "debs/docker-registry/usr/bin": "docker-registry",
}
TOOL_PATHS = {
    name: CACHE / folder / name for folder, names in TOOLS.items() for name in names.split()
}

# Python is for the RKE2 stand-in; drover itself needs only glibc, libsystemd and libssl.
HOST_PACKAGES = (
    "systemd,systemd-sysv,dbus,curl,ca-certificates,iproute2,procps,sudo,nftables,iptables,"
    "openssl,libssl3,libseccomp2,python3,python3-yaml,python3-cryptography"
)


def tool(name: str) -> Path:
    """The path of kubectl, crane, etcd, docker-registry or another program in TOOLS."""
    return TOOL_PATHS[name]


def why_incomplete(*programs: str) -> str | None:
    """What scripts/setup has yet to provide, or None. `programs` must be on PATH as well."""
    missing = [name for name in ("skopeo", "tinyproxy", *programs) if not shutil.which(name)]
    missing += [name for name, path in TOOL_PATHS.items() if not path.exists()]
    return f"the lab needs {', '.join(missing)}; run: sudo scripts/setup lab" if missing else None


def cached(name: str, inputs: list[str | Path], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, made once for these inputs (texts, or files' contents)."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
        digest.update(b"\0")
    folder = CACHE / f"{name}-{digest.hexdigest()[:12]}"
    if folder.exists():
        return folder
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = CACHE / f"{name}.partial"
            # A build that was killed may have left /proc or /dev mounted below.
            subprocess.run(["rm", "-rf", "--one-file-system", partial], check=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


def root_file_system() -> Path:
    """Debian with systemd: the lower layer of every host."""
    return cached("rootfs", [HOST_PACKAGES, DEBIAN], _bootstrap)


def runtime_image() -> Path:
    """The tools and the pods' image in one folder, which stands in for RKE2's runtime image."""

    def link(folder: Path) -> None:
        for name, path in TOOL_PATHS.items():
            (folder / name).hardlink_to(path)
        pod_image.write_archive(folder / "pod-image.tar")
        # This way runc makes no cgroup, which a host could only do on the machine itself.
        (folder / "rootless-runc").write_text(
            '#!/bin/sh\nexec "${0%/*}/runc" --rootless=true "$@"\n'
        )
        (folder / "rootless-runc").chmod(0o755)

    sources = [Path(__file__), Path(pod_image.__file__), pod_image.SOURCE]
    return cached("runtime", [*map(str, TOOL_PATHS.values()), *sources], link)


def _bootstrap(folder: Path) -> None:
    print("lab: building the hosts' root file system (once)", file=sys.stderr)
    command = ["mmdebstrap", "--quiet", "--variant=apt", f"--include={HOST_PACKAGES}"]
    command += ["--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*"]
    command += [f"--aptopt={line}" for line in _apt_download_settings()]
    sources = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
    ours = next(path for path in sources if path.exists())
    with tempfile.NamedTemporaryFile("w", suffix=ours.suffix) as theirs:
        theirs.write(ours.read_text().replace("bookworm", DEBIAN))
        theirs.flush()
        command += [DEBIAN, folder, theirs.name]
        subprocess.run(["unshare", "--mount", *command], check=True, stdin=subprocess.DEVNULL)
    shutil.rmtree(folder / "etc/apt/apt.conf.d")  # may name this machine's proxy
    (folder / "etc/apt/apt.conf.d").mkdir()


def _apt_download_settings() -> list[str]:
    dump = subprocess.run(["apt-config", "dump"], check=True, capture_output=True, text=True)
    wanted = ("Acquire::Check-", "Acquire::http::", "Acquire::https::")
    return [line for line in dump.stdout.splitlines() if line.startswith(wanted)]


def fill() -> None:
    root_file_system()
    runtime_image()
