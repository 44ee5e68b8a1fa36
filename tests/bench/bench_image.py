"""Pulling and unpacking a 140 MB gzip layer, against `crane export | tar x`."""

import itertools
import re
import shutil
import statistics
import tarfile
import tempfile
import time
from pathlib import Path

from measuring import row

from lab import Site, tool
from lab.images import Registry
from lab.pulling import Puller

LAYER_BYTES = 140_000_000
PIECE_BYTES = 8_000_000
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kubelet", "kube-scheduler", "kubectl")
ROUNDS = 5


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


def time_drover(site: Site, drover: Path, name: str, pieces: int) -> tuple[float, float]:
    """Seconds from the start of `drover apply`, with an empty cache, to the image's instruction.

    The flush of the disk that ends a plan is left out, as tar does none. Also peak resident MiB.
    """
    puller, status = Puller(site, drover), site.new_path("status")
    clock = site.new_path("clock")
    script = f"date +%s.%N >{clock}; cat /proc/$PPID/status >{status}; [ $(ls | wc -l) = {pieces} ]"
    started = time.time()
    puller.apply(name, script)
    seconds = float(clock.read_text()) - started
    shutil.rmtree(puller.dir)
    fields = dict(re.findall(r"(\w+):\s+(\S+)", status.read_text()))
    assert fields["Name"] == "drover", fields["Name"]
    return seconds, int(fields["VmHWM"]) / 1024


def time_crane(site: Site, name: str, pieces: int) -> float:
    folder = site.new_path("exported")
    folder.mkdir()
    started = time.monotonic()
    site.run(f"{tool('crane')} export {name} - | tar x -C {folder}")
    seconds = time.monotonic() - started
    assert len(list(folder.iterdir())) == pieces
    shutil.rmtree(folder)
    return seconds


def compare(drover: Path, kind: str, write) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        layer = site.new_path("layer.tar.gz")
        pieces = write(layer)
        name = f"{Registry(site).host}/bench/layer:v1"
        site.run([tool("crane"), "append", "-f", layer, "-t", name])
        ratios, peaks = [], []
        for _ in range(ROUNDS):
            seconds, peak = time_drover(site, drover, name, pieces)
            ratios.append(seconds / time_crane(site, name, pieces))
            peaks.append(peak)
    name = f"140 MB layer of {kind}"
    return [
        row(f"{name}, against crane export | tar x", statistics.median(ratios), "ratio", 0.6),
        row(f"{name}, peak resident", max(peaks), "MiB", 30),
    ]


def measure(build: Path) -> list[dict]:
    drover = build / "drover"
    return compare(drover, "programs", write_layer) + compare(
        drover, "packed data", write_packed_layer
    )
