"""drover-hub airgap pack and verify, and a cluster built from nothing but their folder."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from lab import (
    K3S_VERSION,
    RKE2_VERSION,
    Image,
    Kubectl,
    Registry,
    Response,
    holds_for,
    release,
    run,
    wait_for,
)
from lab.agent_standin import ALL_ROLES, AgentStandIn
from lab.guides import HOME, Reader
from lab.packages import (
    GATE,
    at_the_gate,
    lend_program,
    serve_folder,
    share,
    traces,
    wait_for_restart,
)
from lab.rancher_standin import plan_file
from lab.releases import ARCH
from lab.running_hub import RunningHub

BOTH = ["--arch", "amd64", "--arch", "arm64"]
CALICO = f"# ours\nkubernetesVersion: {RKE2_VERSION}\nmachineGlobalConfig:\n  cni: calico\n"


def fill(folder: Path, listing: str, names: list[str]) -> Path:
    """Adds files that hold their own names, written for the tests, and lists the folder's sums."""
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_text(name)
    files = [path for path in folder.iterdir() if "sum" not in path.name.lower()]
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in files]
    (folder / listing).write_text("".join(lines))
    return folder


def images(arch: str, *sets: str) -> list[str]:
    return [f"rke2-images-{name}.linux-{arch}.tar.zst" for name in sets]


class Packing:
    """A release for both architectures, a dist folder, and the two commands."""

    def __init__(self, folder: Path, binary: Path):
        self.binary, self.output = binary, folder / "carried"
        self.release, self.cluster = folder / "release", folder / "cluster.yaml"
        self.cluster.write_text(CALICO)
        for arch in ("amd64", "arm64"):
            names = [f"rke2.linux-{arch}.tar.gz", *images(arch, "core", "calico", "cilium")]
            fill(self.release, f"sha256sum-{arch}.txt", names)
        own = ["install.sh", "drover-linux-amd64", "drover-linux-arm64", "drover-1-1.aarch64.rpm"]
        self.dist = fill(folder / "dist", "SHA256SUMS", own)

    def pack(self, *flags, source=None):
        words = ["-f", self.cluster, "-o", self.output, "--from", source or self.release]
        return run(
            [self.binary, "airgap", "pack", *words, "--dist", self.dist, *flags], check=False
        )

    def problems(self, *flags) -> dict[str, str]:
        result = run([self.binary, "airgap", "verify", self.output, "--json", *flags], check=False)
        found = {each["file"]: each["kind"] for each in json.loads(result.stdout)["problems"]}
        assert result.returncode == (1 if found else 0)
        return found


@pytest.fixture
def packing(tmp_path, hub_binary) -> Packing:
    return Packing(tmp_path, hub_binary)


def test_only_what_the_cluster_needs_is_packed(packing):
    assert packing.pack("--arch", "amd64").returncode == 0
    assert {path.name for path in packing.output.iterdir()} == {
        *("airgap.json", "cluster.yaml", "SHA256SUMS", "install.sh", "drover-linux-amd64"),
        *("sha256sum-amd64.txt", "rke2.linux-amd64.tar.gz", *images("amd64", "core", "calico")),
    }
    assert (packing.output / "cluster.yaml").read_text() == CALICO + "artifacts: .\n"
    assert packing.problems() == {}


def test_verify_names_what_is_missing_or_damaged(packing):
    packing.pack(*BOTH)
    core, calico = images("arm64", "core", "calico")
    (packing.output / core).unlink()
    (packing.output / calico).write_text("cut")
    assert packing.problems() == {core: "missing", calico: "damaged"}
    packing.pack(*BOTH)
    assert packing.problems() == {}

    packing.cluster.write_text(CALICO.replace("calico", "cilium"))
    lacking = images("amd64", "cilium") + images("arm64", "cilium")
    assert packing.problems("-f", packing.cluster) == dict.fromkeys(lacking, "missing")
    packing.cluster.write_text(CALICO.replace("rke2r1", "rke2r2"))
    assert packing.problems("-f", packing.cluster) == {"rke2.linux-amd64.tar.gz": "missing"}
    assert "Name another folder" in packing.pack().stderr


@pytest.mark.parametrize("manifest", [None, "{", '{"version": 2}', '{"version": 1}'])
def test_verify_refuses_a_folder_without_a_usable_manifest(hub_binary, tmp_path, manifest):
    if manifest:
        (tmp_path / "airgap.json").write_text(manifest)
    result = run([hub_binary, "airgap", "verify", tmp_path], check=False)
    assert result.returncode == 2 and "airgap.json cannot be used" in result.stderr


def test_a_download_is_verified_and_a_second_run_finishes_the_folder(site, packing):
    mirror = serve_folder(site, packing.release)
    (calico,) = images(ARCH, "calico")
    for answer, message in [
        (Response(404), f"lacks images that this cluster needs: {calico}"),
        (Response(200, "something else"), f"{calico} has the SHA-256"),
    ]:
        mirror.routes[f"/{calico}"] = answer
        failed = packing.pack(source=mirror.url)
        assert failed.returncode == 1 and message in failed.stderr
        assert not any((packing.output / name).exists() for name in (calico, "airgap.json"))
    del mirror.routes[f"/{calico}"]
    assert packing.pack(source=mirror.url).returncode == 0
    assert packing.problems() == {}


def test_a_damaged_package_is_not_packed(packing):
    (packing.dist / "install.sh").write_text("changed")
    failed = packing.pack()
    assert failed.returncode == 1 and "install.sh has the SHA-256" in failed.stderr


def test_k3s_and_a_cluster_in_json(packing):
    packing.cluster.write_text(json.dumps({"kubernetesVersion": K3S_VERSION, "artifacts": "/srv"}))
    fill(packing.release, "sha256sum-arm64.txt", ["k3s-arm64"])
    assert "k3s-airgap-images-arm64.tar.zst" in packing.pack("--arch", "arm64").stderr
    fill(packing.release, "sha256sum-arm64.txt", ["k3s-airgap-images-arm64.tar.gz"])
    assert packing.pack("--arch", "arm64").returncode == 0
    assert (packing.output / "k3s-airgap-images-arm64.tar.gz").exists()
    assert packing.problems() == {}


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_the_hub_serves_a_node_the_files_of_its_architecture(site, packing, arch):
    packing.pack(*BOTH)
    hub = RunningHub(site, packing.binary, None, "-f", packing.output / "cluster.yaml")
    agent = AgentStandIn(hub, "first", ALL_ROLES, X_Drover_Architecture=arch).enrol().connect()
    bearer = {"Authorization": f"Bearer {agent.credential}"}
    agent.take_plan()
    served = [hub.get(each["url"], bearer).body.decode() for each in agent.plan["downloads"]]
    assert served == [f"rke2.linux-{arch}.tar.gz", *images(arch, "core", "calico")]


@pytest.mark.slow
def test_from_one_folder_to_a_ready_node_and_back(lab, packing, packager, dist):
    shutil.copy(release().artifact, packing.release)
    fill(packing.release, f"sha256sum-{ARCH}.txt", [])
    source, upgrade = share(lab, packing.release), share(lab, packager.dist(2))
    site, node = lab.add_hosts("site", "node")
    hub = Reader(site, DIST=share(lab, dist), ARCH=ARCH, HUB_NAME="site")
    site.write(f"{HOME}/cluster.yaml", CALICO + f"  profile: cis\nartifacts: {source}\n")
    hub.follow("air-gap#pack-the-folder")
    # From here on there is nothing but the folder.
    for outside in (packing.release, dist):
        shutil.rmtree(lab.shared / outside.name)
    folder = "/mnt/lab/airgap"
    site.run(f"cp -r {HOME}/airgap {folder} && cp -r {folder} /srv/airgap")
    hub.follow("air-gap#install-the-hub")
    hub.follow("air-gap#start-it")
    node.run(f"dpkg -i {folder}/drover_*.deb && sysctl -w kernel.panic=0")
    # The plan's call of sysctl is held up, so that the package is upgraded in the middle of it.
    node.write("/usr/local/sbin/sysctl", f'#!/bin/sh\n{GATE}\nexec /sbin/sysctl "$@"\n', 0o755)
    node.run(hub.follow("start-hub#join-the-servers"))

    agent = node.unit("drover")["InvocationID"]
    with at_the_gate(node):
        node.run(f"dpkg -i {upgrade}/drover_*.deb")
        holds_for(lambda: node.unit("drover")["InvocationID"] == agent, 1, "the old agent")
    wait_for_restart(node, "drover", agent)
    node.run("drover status --wait", timeout=180)
    Kubectl.on(node).wait_ready("node")
    assert node.read("/run/gate.log").split() == ["began", "ended"]
    assert node.succeeds("id etcd") and node.read("/proc/sys/kernel/panic").strip() == "10"

    rke2 = node.unit("rke2-server")["InvocationID"]
    node.run("dpkg --purge drover")
    # What configures RKE2 stays with RKE2.
    assert traces(node) == ["/etc/rancher/rke2/config.yaml.d/50-drover.yaml"]
    assert node.unit("rke2-server")["InvocationID"] == rke2
    for name in images(ARCH, "core", "calico"):
        assert node.read(f"/var/lib/rancher/rke2/agent/images/{name}") == name


@pytest.mark.slow
def test_the_installers_archive_serves_under_a_default_registry(lab, host, drover_binary):
    registry, image = Registry(lab, tls=True), Image(lab, "rancher/installer:v1", {"mark": b"it"})
    registry.push(image)
    lend_program(host, "skopeo", "/etc/containers/policy.json")
    host.trust(lab.ca.pem)
    reader = Reader(host, SOURCE=registry.host, INSTALLER=image.name, REGISTRY="registry.lab.test")
    reader.follow("air-gap#under-rancher")
    registry.process.stop()

    host.run(f"install -D -t /var/lib/rancher/agent/images {HOME}/installer.tar")
    host.copy_in(drover_binary, "/usr/bin/drover")
    copy = {"name": "copy", "command": "cp", "args": ["mark", "/run/mark"]}
    plan = {"instructions": [copy | {"image": f"registry.lab.test/{image.name}"}]}
    host.write("/root/plan.json", json.dumps(plan))
    host.run("drover apply /root/plan.json")
    assert host.read("/run/mark") == "it"


def test_an_rke2_from_a_package_is_configured_and_started_not_overwritten(host, drover_binary):
    # A stand-in for what RKE2's RPMs leave: a program under /usr/bin, and its unit.
    program = f'#!/bin/sh\n[ "$1" != --version ] || exec echo rke2 version {RKE2_VERSION}\n'
    program += "exec sleep infinity\n"
    host.write("/usr/bin/rke2", program, 0o755)
    unit = "[Service]\nExecStart=/usr/bin/rke2 agent\n[Install]\nWantedBy=multi-user.target\n"
    host.write("/usr/lib/systemd/system/rke2-agent.service", unit)
    host.copy_in(drover_binary, "/usr/bin/drover")
    host.copy_in(release().artifact, "/root/rke2.tar.gz")
    config = "/etc/rancher/rke2/config.yaml.d/50-drover.yaml"

    def apply(version: str):
        runtime = {"name": "rke2", "type": "agent", "version": version, "restartStamp": version}
        plan = {"files": [plan_file(config, "token: t\n")]}
        plan["runtime"] = runtime | {"archive": "/root/rke2.tar.gz"}
        host.write("/root/plan.json", json.dumps(plan))
        return host.run("drover apply /root/plan.json", check=False)

    assert apply(RKE2_VERSION).returncode == 0
    wait_for(lambda: host.unit("rke2-agent")["ActiveState"] == "active", 30, "rke2-agent")
    assert host.exists(config)
    other = apply("v1.35.0+rke2r1")
    assert other.returncode == 1 and "a package has installed" in other.stdout + other.stderr
    assert host.read("/usr/bin/rke2") == program and not host.exists("/usr/local/bin/rke2")
