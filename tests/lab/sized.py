"""Inputs of a chosen size, for the tests of the limits and the benchmark of scaling."""

import gzip
import hashlib
import json
import tarfile

from .pulling import NOWHERE
from .releases import tar

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
VERSION = "kubernetesVersion: v1.34.3+rke2r1\n"
IMAGE = f"{NOWHERE}/sized:v1"

# For prlimit. A blow-up ends the process, and so fails the test.
CAPS = [f"--data={512 * MIB}", "--cpu=60", "--core=0"]


def plan(**sections) -> str:
    return json.dumps(sections)


def padded(text: str, size: int) -> str:
    return text + " " * (size - len(text))


def probes(count: int, url: str = f"http://{NOWHERE}/") -> dict:
    return {f"p{n}": {"httpGet": {"url": url}} for n in range(count)}


def cluster(**sections) -> str:
    """On one line, as Terraform and Rancher's API give it."""
    return json.dumps({"kubernetesVersion": VERSION.split()[1]} | sections)


def selectors(count: int, config: dict | None = None, overlap: bool = False) -> list[dict]:
    """Each for a label of its own, or with `overlap` for all nodes that lack that label."""
    operator = "DoesNotExist" if overlap else "Exists"
    return [
        {
            "machineLabelSelector": {"matchExpressions": [{"key": f"k{n}", "operator": operator}]},
            "config": config or {"kubelet-arg+": [f"max-pods={n + 1}"]},
        }
        for n in range(count)
    ]


def doubling_aliases(levels: int) -> str:
    """Lines of YAML whose last expands to 2 ** levels values."""
    lines = [f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels)]
    return "x-0: &a0 x\n" + "".join(lines)


def header(name: str, kind: bytes = tarfile.REGTYPE, size: int = 0, link: str = "") -> bytes:
    """One member of a tar archive, without its data."""
    member = tarfile.TarInfo(name)
    member.type, member.size, member.linkname = kind, size, link
    return member.tobuf(tarfile.GNU_FORMAT)


def layer(*headers: bytes) -> bytes:
    return gzip.compress(b"".join(headers) + bytes(1024), 1)


def image_tarball(*layers: bytes, before: bytes = b"") -> bytes:
    """IMAGE in `docker save`'s layout, with compressed layers, after the members in `before`."""
    names = [f"{hashlib.sha256(each).hexdigest()}.tar.gz" for each in layers]
    config = {"rootfs": {"diff_ids": ["sha256:" + "0" * 64] * len(layers)}}
    listing = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": names}]
    documents = {"config.json": config, "manifest.json": listing}
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return before + tar(files | dict(zip(names, layers, strict=True)))
