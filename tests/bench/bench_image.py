"""Pulling and unpacking a 140 MB gzip layer, against `crane export | tar x`."""

import itertools
import re
import shutil
import statistics
import sys
import tarfile
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lab import Site, tool  # noqa: E402
from lab.images import Registry  # noqa: E402
from lab.pulling import Puller  # noqa: E402

LAYER_BYTES = 140_000_000
PIECE_BYTES = 8_000_000
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kubelet", "kube-scheduler", "kubectl")
ROUNDS = 3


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


def time_drover(site: Site, drover: Path, name: str, pieces: int) -> tuple[float, float]:
    """Seconds for the whole `drover apply` with an empty cache, and its peak resident MiB."""
    puller, status = Puller(site, drover), site.new_path("status")
    script = f"cat /proc/$PPID/status >{status} && test $(ls | wc -l) = {pieces}"
    started = time.monotonic()
    puller.apply(name, script)
    seconds = time.monotonic() - started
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


def measure(build_dir) -> list[dict]:
    drover = Path(build_dir).resolve() / "drover"
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        layer = site.new_path("layer.tar.gz")
        pieces = write_layer(layer)
        name = f"{Registry(site).host}/bench/layer:v1"
        site.run([tool("crane"), "append", "-f", layer, "-t", name])
        ratios, peaks = [], []
        for _ in range(ROUNDS):
            seconds, peak = time_drover(site, drover, name, pieces)
            ratios.append(seconds / time_crane(site, name, pieces))
            peaks.append(peak)
    return [
        {
            "name": "pull and unpack a 140 MB layer, against crane export | tar x",
            "value": round(statistics.median(ratios), 2),
            "unit": "ratio",
            "budget": 0.6,
        },
        {
            "name": "peak resident memory during that pull",
            "value": round(max(peaks), 1),
            "unit": "MiB",
            "budget": 30,
        },
    ]


if __name__ == "__main__":
    print(*measure(sys.argv[1]), sep="\n")
