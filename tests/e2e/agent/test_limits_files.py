"""Each limit on a file in docs/reference/limits.md, at it and past it, with capped resources."""

import base64
import tarfile
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from lab import run
from lab.pulling import Puller
from lab.scenes.joining import Folders
from lab.sized import (
    CAPS,
    GIB,
    IMAGE,
    KIB,
    MIB,
    VERSION,
    cluster,
    doubling_aliases,
    header,
    image_tarball,
    layer,
    padded,
    plan,
    probes,
    selectors,
)


@dataclass
class Limit:
    figure: int
    make: Callable[[int], str | bytes]
    named: str
    # Where a whole input at the limit would take too long, a part of one fails with this instead.
    at_limit: str = ""

    def check(self, attempt: Callable[[str | bytes], tuple[int, str]], refused: int) -> None:
        status, said = attempt(self.make(self.figure))
        assert status in ((1, 2) if self.at_limit else (0,)), said[-2000:]
        assert self.at_limit in said and self.named not in said, said[-2000:]
        status, said = attempt(self.make(self.figure + 1))
        assert status == refused and self.named in said, said[-2000:]


def listing(key: str, item: dict) -> Limit:
    named = f"{key} has 10001 entries, more than the limit of 10000"
    return Limit(10_000, lambda n: plan(**{key: [item] * n}), named)


def manifest_of(documents: int) -> str:
    """Each expands to a little under 1 MiB."""
    one = f"apiVersion: v1\nkind: K\na: &a {'x' * 10_300}\nb: [{', '.join(['*a'] * 100)}]\n"
    return cluster(additionalManifest="---\n".join([one] * documents))


DOCUMENTS = {
    "plan-bytes": Limit(8 * MIB, lambda n: padded("{}", n), "limit of 8.0 MiB"),
    "plan-files": listing("files", {"path": "/f"}),
    "plan-downloads": listing("downloads", {"url": "/u", "sha256": "0" * 64, "path": "/f"}),
    "plan-instructions": listing("instructions", {"command": "true"}),
    "plan-periodic": listing("periodicInstructions", {"command": "true"}),
    "plan-probes": Limit(256, lambda n: plan(probes=probes(n)), "limit of 256"),
    "json-depth": Limit(
        64, lambda n: '{"files":[],"x":' + "[" * (n - 1) + "]" * (n - 1) + "}", "limit of 64 levels"
    ),
    "yaml-bytes": Limit(4 * MIB, lambda n: padded(VERSION + "#", n), "limit of 4.0 MiB"),
    "yaml-depth": Limit(64, lambda n: f"{VERSION}x-a: {'[' * n}{']' * n}", "limit of 64 levels"),
    "yaml-values": Limit(
        200_000, lambda n: f"{VERSION}x-a:\n" + "- a\n" * (n - 5), "limit of 200000 values"
    ),
    "yaml-aliased-values": Limit(
        15, lambda n: VERSION + doubling_aliases(n), "limit of 200000 values"
    ),
    "yaml-aliased-text": Limit(
        255,
        lambda n: f"{VERSION}x-a: [&a {'a' * 64 * KIB}{', *a' * (n - 1)}]",
        "values or 16.0 MiB",
    ),
    "yaml-commas": Limit(500_000, lambda n: f"{VERSION}# {',' * n}", "limit of 500000 commas"),
    "yaml-key": Limit(KIB, lambda n: f"{VERSION}? {'x-':a<{n}}\n: 1", "limit of 1.0 KiB"),
    "selectors": Limit(
        500, lambda n: cluster(machineSelectorConfig=selectors(n)), "more than 500 selectors"
    ),
    "config-keys": Limit(
        500,
        lambda n: cluster(machineGlobalConfig={f"a-later-key-{k}": "v" for k in range(n)}),
        "more than 500 keys",
    ),
    "config-items": Limit(
        1000,
        lambda n: cluster(machineGlobalConfig={"kubelet-arg": ["v=2"] * n}),
        "more than 1000 items",
    ),
    "manifest": Limit(64, manifest_of, "limit of 64.0 MiB"),
}


def arguments(value: object) -> str:
    return cluster(machineGlobalConfig={"kubelet-arg": value})


# Small or shallow, and yet each would take minutes or gigabytes if it were read carelessly.
TRAPS = {
    "aliases": (lambda: VERSION + doubling_aliases(60), 2, "limit of 200000 values"),
    "alias-of-itself": (lambda: VERSION + "x-a: &a [*a]", 2, "limit of 64 levels"),
    "brackets": (lambda: VERSION + "x-a: " + "[" * 4_000_000, 2, "limit of 500000 commas"),
    "flow-list": (lambda: "[" + "a," * 499_000 + "a]", 2, "limit of 200000 values"),
    "stray-comma": (lambda: ",", 2, "no value can start here"),
    "yaml-in-strings": (
        lambda: cluster(chartValues={f"c{n}": doubling_aliases(15) for n in range(1000)}),
        2,
        "inside strings: the limit is 200000 values",
    ),
    "broken-manifests": (
        lambda: cluster(additionalManifest=f"---\n{doubling_aliases(20)}" * 2000),
        2,
        "limit of 200000 values",
    ),
    "items-on-one-line": (lambda: arguments(["v=2" + " " * 80] * 40_000), 2, "1000 items"),
    "one-long-argument": (lambda: arguments("node-labels=" + f"a={'b' * 20}, " * 60_000), 0, ""),
    "taints": (
        lambda: cluster(
            machineGlobalConfig={"node-taint": ",".join(f"k{n}:NoExecute" for n in range(50_000))}
        ),
        2,
        "more than 1000 items",
    ),
    "overlapping-selectors": (
        lambda: cluster(
            machineSelectorConfig=selectors(100, {"etcd-arg": ["a=1"] * 500}, overlap=True)
        ),
        0,
        "limit of 100000 values",
    ),
}


@pytest.fixture
def capped(site, drover_binary):
    """Runs drover with a file as its last word, and gives its status and all that it said."""
    folders = Folders(site, drover_binary)

    def attempt(content: str | bytes, *words: str) -> tuple[int, str]:
        path = site.new_path("input")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        command = ["prlimit", *CAPS, drover_binary, *words, path]
        result = site.run(command, env=folders.env, check=False, timeout=600)
        path.unlink()
        assert not folders.files()
        return result.returncode, result.stdout + result.stderr

    return attempt


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document(capped, name):
    DOCUMENTS[name].check(lambda content: capped(content, "plan", "check"), refused=2)


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap(capped, name):
    make, expected, words = TRAPS[name]
    status, said = capped(make(), "plan", "check")
    assert status == expected and words in said, said[-2000:]


def test_a_cluster_whose_plan_no_node_would_take(capped):
    def with_values(mib: int) -> str:
        return f"{VERSION}chartValues: {{c: {{v: [&a {'a' * 64 * KIB}{', *a' * (mib * 16 - 1)}]}}}}"

    words = "plan", "render", "--all-roles", "-f"
    Limit(5, with_values, "limit of 8.0 MiB").check(lambda text: capped(text, *words), refused=2)


def test_a_plan_past_a_limit_changes_nothing(site, capped):
    content = base64.b64encode(b"new").decode()
    files = [{"path": str(site.dir / f"written/{n}"), "content": content} for n in range(10_001)]
    status, said = capped(plan(files=files), "apply")
    assert status == 2 and "limit of 10000" in said and not (site.dir / "written").exists()


def test_a_pasted_command(site, drover_binary):
    def attempt(text: str) -> tuple[int, str]:
        command = ["prlimit", *CAPS, drover_binary, "join", "--no-start", "--from", "-"]
        result = site.run(command, env=Folders(site, drover_binary).env, input=text, check=False)
        return result.returncode, result.stderr

    words = Limit(
        MIB, lambda n: padded("a " * 400_000, n), "limit of 1.0 MiB", "not a registration"
    )
    words.check(attempt, refused=2)


def bundle(facts_bytes: int = 100, before: bytes = b"") -> bytes:
    facts = padded('{"version": 1}', facts_bytes).encode() + bytes(-facts_bytes % 512)
    return layer(before, header("facts.json", size=facts_bytes), facts)


NO_FACTS = "Nothing could be checked"
BUNDLES = {
    "facts": Limit(8 * MIB, bundle, "limit of 8.0 MiB", NO_FACTS),
    "members": Limit(
        10_000, lambda n: bundle(before=header("a") * (n - 1)), "10000 members", NO_FACTS
    ),
    "bytes": Limit(GIB - 512, lambda n: layer(header("a", size=n)), "or 1.0 GiB", "runcated"),
}


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle(capped, name):
    BUNDLES[name].check(lambda content: capped(content, "why", "--bundle"), refused=2)


def test_the_listing_of_an_air_gap_folder(site, hub_binary):
    (site.dir / "cluster.yaml").write_text(VERSION)

    def attempt(text: str) -> tuple[int, str]:
        (site.dir / "airgap.json").write_text(text)
        words = "airgap", "verify", "-f", site.dir / "cluster.yaml", site.dir
        result = site.run(["prlimit", *CAPS, hub_binary, *words], check=False)
        return result.returncode, result.stderr

    listed = Limit(4 * MIB, lambda n: padded('{"version":1}', n), "limit of 4.0 MiB", "nothing")
    listed.check(attempt, refused=2)


FIFO = header("left-out", tarfile.FIFOTYPE)
SMALL = layer(header("file"))


def through_symlinks(count: int) -> bytes:
    links = [header(f"{n + 1}", tarfile.SYMTYPE, link=f"{n}") for n in range(count)]
    return image_tarball(layer(header("0", tarfile.DIRTYPE), *links, header(f"{count}/file")))


def documents(count: int) -> bytes:
    one = header("a.json", size=MIB) + padded("{}", MIB).encode()
    return image_tarball(SMALL, before=one * count)


def with_window(bits: int) -> bytes:
    packed = run(["zstd", f"--long={bits}"], input=image_tarball(SMALL), text=False)
    return packed.stdout


IMAGES = {
    "members": Limit(250_000, lambda n: image_tarball(layer(FIFO * n)), "members, which is 250000"),
    "bytes": Limit(
        16 * GIB,
        lambda n: image_tarball(layer(header("big", size=n))),
        "size, which is 16.0 GiB",
        "runcated",
    ),
    "layers": Limit(1000, lambda n: image_tarball(*[SMALL] * n), "limit of 1000"),
    "depth": Limit(128, lambda n: image_tarball(layer(header("d/" * n + "f"))), "limit is 128"),
    "name": Limit(
        4096, lambda n: image_tarball(layer(header("f".rjust(n, "/")))), "limit is 4096 bytes"
    ),
    "symlinks": Limit(40, through_symlinks, "limit of 40"),
    "tarball-members": Limit(
        20_000, lambda n: image_tarball(SMALL, before=FIFO * (n - 3)), "members, which is 20000"
    ),
    "tarball-bytes": Limit(
        64 * GIB, lambda n: layer(header("big", size=n)), "size, which is 64.0 GiB", "runcated"
    ),
    "tarball-documents": Limit(15, documents, "which is 16.0 MiB"),
    "zstd-window": Limit(27, with_window, "the window is 128 MiB"),
}


@pytest.fixture
def unpack(site, drover_binary):
    def attempt(tarball: bytes) -> tuple[int, str]:
        puller = Puller(site, drover_binary)
        (puller.images / "sized.tar").write_bytes(tarball)
        command = ["prlimit", *CAPS, *puller.command(IMAGE, "true")]
        result = site.run(command, env=puller.env, check=False, timeout=600)
        (puller.images / "sized.tar").unlink()
        assert result.returncode == 0 or not list(puller.dir.glob("work/*/*/*")), "files were left"
        return result.returncode, result.stdout + result.stderr

    return attempt


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n == "members")) for n in IMAGES]
)
def test_an_image(unpack, name):
    IMAGES[name].check(unpack, refused=1)


def test_whiteouts_that_name_one_folder_again_and_again(unpack):
    files = [header(f"d/{n}") for n in range(5000)]
    again = (header("d/.wh..wh..opq") + header(".wh.d")) * 5000
    status, said = unpack(image_tarball(layer(*files, again)))
    assert status == 0, said
