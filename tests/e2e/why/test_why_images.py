"""Pulls that fail, as the running service reports them.

As under Rancher, registries.yaml comes with the plan. After any other remedy the same plan is tried
again, at once rather than in 30 s.
"""

import json
import re
import shutil

import pytest

from lab import Image, MockServer, Registry, Response, tool
from lab.pulling import NOWHERE
from lab.rancher_standin import plan_file
from lab.releases import ARCH
from lab.scenes.provoking import Cases, show
from lab.scenes.rancher_node import Node, sh

NAME = f"{NOWHERE}/rancher/tool:v1"
FILES = {"tool": b"content"}
cases = Cases()


@pytest.fixture
def node(site, rancher, drover_binary):
    return Node(site, rancher, drover_binary, roles=("worker",)).start()


@pytest.fixture
def image(site):
    return Image(site, "rancher/tool:v1", FILES)


def ask_for(node, name, registries="{}"):
    plan = {"instructions": [sh("use", f"cp tool {node.dir}/pulled", image=name)]}
    plan["files"] = [plan_file(str(node.dir / "registries.yaml"), registries)]
    node.machine.deliver(plan, max_failures=-1)


def use_mirror(node, url, config=None):
    sections = {"mirrors": {NOWHERE: {"endpoint": [url]}}, "configs": {"*": config}}
    ask_for(node, NAME, json.dumps(sections))


def place_archive(node, archive):
    (node.var / "images").mkdir(exist_ok=True)
    shutil.copy(archive, node.var / "images/tool.tar")


@cases.of("image.not-found")
def not_copied(site, node, image):
    registry = Registry(site)
    use_mirror(node, registry.url)
    finding = yield
    assert registry.url in finding["summary"]
    registry.push(image)
    node.drover("retry")


@cases.of("image.unauthorized")
def no_login(site, node, image):
    registry = Registry(site, password=True)
    registry.push(image)
    use_mirror(node, registry.url)
    yield
    login = {"auth": {"username": Registry.USER, "password": Registry.PASSWORD}}
    use_mirror(node, registry.url, login)


@cases.of("image.untrusted")
def private_ca(site, node, image):
    registry = Registry(site, tls=True)
    registry.push(image)
    use_mirror(node, registry.url)
    yield
    (node.dir / "ca.pem").write_text(site.ca.pem)
    use_mirror(node, registry.url, {"tls": {"ca_file": str(node.dir / "ca.pem")}})


@cases.of("image.unreachable")
def no_mirror(site, node, image):
    ask_for(node, NAME)
    yield
    registry = Registry(site)
    registry.push(image)
    use_mirror(node, registry.url)


@cases.of("image.wrong-platform")
def other_processor(site, node, image):
    registry = Registry(site)
    other = Image(site, image.name, FILES, arch="arm64" if ARCH == "amd64" else "amd64")
    pushed = registry.push(other)
    site.run([tool("crane"), "index", "append", "--manifest", pushed, "--tag", pushed])
    use_mirror(node, registry.url)
    yield
    registry.push(image)
    node.drover("retry")


@cases.of("image.digest-mismatch")
def damaged_storage(site, node, image):
    registry = Registry(site)
    registry.push(image)
    [layer] = [p for p in registry.dir.rglob("data") if p.read_bytes().startswith(b"\x1f\x8b")]
    intact = layer.read_bytes()
    layer.write_bytes(intact[:4] + b"\xff" + intact[5:])  # gzip's time stamp, so it still unpacks
    use_mirror(node, registry.url)
    yield
    layer.write_bytes(intact)
    node.drover("retry")


@cases.of("image.rate-limited")
def too_many_pulls(site, node, image):
    use_mirror(node, MockServer(site, {"*": Response(429)}).url)
    yield
    registry = Registry(site)
    registry.push(image)
    use_mirror(node, registry.url)


@cases.of("image.tarball-tag-mismatch")
def other_prefix(_site, node, image):
    place_archive(node, image.archive(name=f"docker.io/{image.name}"))
    ask_for(node, NAME)
    yield
    place_archive(node, image.archive(name=NAME))
    node.drover("retry")


@cases.of("image.archive-invalid", slow=True)
def cut_short(site, node, image):
    whole, part = image.archive(name=NAME), site.new_path("part.tar")
    part.write_bytes(whole.read_bytes()[:700])
    place_archive(node, part)
    ask_for(node, NAME)
    assert "images/tool.tar" in (yield)["summary"]
    place_archive(node, whole)
    node.drover("retry")


@cases.of("image.registries-invalid", slow=True)
def bad_indentation(site, node, image):
    registry = Registry(site)
    registry.push(image)
    mirrors = f"mirrors:\n  '{NOWHERE}':\n    endpoint:\n      - {registry.url}\n"
    ask_for(node, NAME, mirrors + " configs: {}\n")
    assert re.search(r"(line |:)5", (yield)["summary"])
    ask_for(node, NAME, mirrors + "configs: {}\n")


@cases.of("image.reference-invalid", slow=True)
def registry_with_a_scheme(_site, node, image):
    place_archive(node, image.archive(name=NAME))
    ask_for(node, f"https://{NAME}")
    yield
    ask_for(node, NAME)


@pytest.mark.parametrize(("code", "case"), cases)
def test_why(site, node, image, code, case):
    show(code, case(site, node, image), lambda: list(node.findings().values()))
    node.machine.wait_applied(30)
    assert (node.dir / "pulled").read_bytes() == FILES["tool"]
