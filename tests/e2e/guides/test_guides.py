"""The guides in docs/, followed as they are written, and judged by the cluster itself.

The air gap's is in package/test_airgap.py.
"""

import json
import shutil

import pytest
import yaml

from lab import (
    Host,
    Kubectl,
    Lab,
    MockServer,
    Registry,
    Response,
    cache,
    installer_image,
    release,
    wait_for,
)
from lab import stock_agent_standin as stock
from lab.guides import HOME, Reader
from lab.hub_cluster import etcd_members, kubelet_arguments, process_ids
from lab.packages import Packager, running_binary, share
from lab.rancher_standin import link_node, node_plan
from lab.requiring import require
from lab.scenes.day_two import boot_of

pytestmark = pytest.mark.slow

HUB_NAME = "hub.site.test"
FILE = "/etc/drover-hub/cluster.yaml"
EARLIER_DROVER = "0.0.9"
EARLIER_RKE2 = "v1.33.5+rke2r1"
DATA = "/var/lib/rancher/rke2"


@pytest.fixture
def earlier_dist(tmp_path, lab, drover_binary, hub_binary):
    """Packages of this build's binaries, with an earlier version written into them."""
    version = lab.run([drover_binary, "--version"]).stdout.split()[1]
    assert len(version) == len(EARLIER_DROVER)
    for binary in (drover_binary, hub_binary):
        marks = (f"\0{each}\0".encode() for each in (version, EARLIER_DROVER))
        (tmp_path / binary.name).write_bytes(binary.read_bytes().replace(*marks))
    packager = Packager(tmp_path, tmp_path, portable=False)
    yield packager.dist(0)
    packager.close()


def add_hub_host(lab: Lab, name: str, **values: str) -> Reader:
    """A host that takes over the hub's DNS name."""
    for host in lab.hosts.values():
        if host.running:
            host.run(["sed", "-i", f"/ {HUB_NAME}$/d", "/etc/hosts"])
    lines = lab.hosts_file.read_text().splitlines(keepends=True)
    lab.hosts_file.write_text("".join(line for line in lines if HUB_NAME not in line))
    host = lab.add_host(name)
    lab.add_name(HUB_NAME, host.address)
    return Reader(host, HUB_NAME=HUB_NAME, **values)


def listed_nodes(hub: Reader) -> dict[str, dict]:
    nodes = json.loads(hub.host.run("drover-hub nodes --json").stdout)["nodes"]
    return {node["name"]: node for node in nodes}


def max_pods(host: Host) -> list[str]:
    return [word for word in kubelet_arguments(host) if word.startswith("--max-pods")]


class Cluster:
    """A hub, a server and a worker. Each method follows one guide."""

    def __init__(self, lab: Lab, dist: str):
        self.lab = lab
        self.hub = add_hub_host(lab, "admin", DIST=dist, NODE="w1")
        self.server, self.worker = map(Reader, lab.add_hosts("s1", "w1"))

    @property
    def hosts(self) -> list[Host]:
        return [self.server.host, self.worker.host]

    @property
    def kubectl(self) -> Kubectl:
        return Kubectl.on(self.server.host)

    def processes(self) -> list[list[str]]:
        return list(map(process_ids, self.hosts))

    def cordoned(self) -> set[str]:
        nodes = self.kubectl.nodes()
        return {name for name, node in nodes.items() if node["spec"].get("unschedulable")}

    def wait_standing(self, name: str, standing: str) -> None:
        what = f"{name} to be {standing}"
        wait_for(lambda: listed_nodes(self.hub)[name]["standing"] == standing, 120, what)

    def edit(self, pods: int) -> None:
        cluster = yaml.safe_load(self.hub.host.read(FILE))
        cluster["machineGlobalConfig"] = {"kubelet-arg": [f"max-pods={pods}"]}
        cluster["upgradeStrategy"] = {"settleTime": "2s"}
        self.hub.will_type(yaml.safe_dump(cluster))
        self.hub.follow("change-config#edit-the-file")

    def start(self, earlier_dist: str) -> None:
        hub = self.hub
        for each in (release(EARLIER_RKE2), release()):
            shutil.copytree(each.folder, self.lab.shared / "releases" / each.version)
        hub.host.run("cp -r /mnt/lab/releases /srv/releases")
        hub.follow("start-hub#install-the-hub", DIST=earlier_dist)
        assert hub.follow("start-hub#start-it").endswith("ok")
        assert hub.host.unit("drover-hub")["UnitFileState"] == "enabled"
        hub.follow(
            "start-hub#describe-the-cluster", VERSION=EARLIER_RKE2, ARTIFACTS="/srv/releases"
        )
        self.server.paste(hub.follow("start-hub#join-the-servers"))
        self.worker.paste(hub.follow("start-hub#join-the-workers"))
        listed = hub.follow("start-hub#use-the-cluster")
        assert "s1 " in listed and "w1 " in listed
        assert self.kubectl.ready_nodes() == {"s1", "w1"}
        assert f"https://{HUB_NAME}:8443" in self.worker.host.read("/etc/drover/config.yaml")
        token = hub.follow("start-hub#open-the-page").strip()
        view = f"curl -fsSk -H 'Authorization: Bearer {token}' https://{HUB_NAME}:8443/v1/overview"
        assert json.loads(hub.paste(view).stdout)["total"] == 2

    def change_config(self) -> None:
        self.edit(pods=200)
        before = self.processes()
        self.hub.follow("change-config#see-what-would-happen")
        assert self.processes() == before
        self.hub.follow("change-config#apply-it")
        assert list(map(max_pods, self.hosts)) == [["--max-pods=200"]] * 2

        self.edit(pods=150)
        self.hub.follow("change-config#try-it-on-one-node-first")
        wait_for(lambda: max_pods(self.server.host) == ["--max-pods=150"], 120, "the canary")
        self.wait_standing("s1", "ready")
        assert max_pods(self.worker.host) == ["--max-pods=200"]
        self.hub.follow("change-config#try-it-on-one-node-first/2")
        assert max_pods(self.worker.host) == ["--max-pods=150"]

        self.hub.follow("change-config#go-back")
        assert list(map(max_pods, self.hosts)) == [["--max-pods=200"]] * 2
        self.edit(pods=200)

    def upgrade(self) -> None:
        self.hub.follow("upgrade#set-the-version-and-check-it", VERSION=release().version)
        self.hub.follow("upgrade#roll-it-out")
        for host in self.hosts:
            assert release().version in host.run("rke2 --version").stdout
        assert "before-" in self.server.host.run(["ls", f"{DATA}/server/db/snapshots"]).stdout

        def version(host: Host, unit: str) -> str:
            return host.run([f"/proc/{host.unit(unit)['MainPID']}/exe", "--version"]).stdout

        units = [(self.hub.host, "drover-hub"), *((host, "drover") for host in self.hosts)]
        assert all(EARLIER_DROVER in version(*unit) for unit in units)
        before = self.processes()
        self.hub.follow("upgrade#upgrade-the-hub")
        self.hub.follow("upgrade#upgrade-the-agents")
        assert not any(EARLIER_DROVER in version(*unit) for unit in units)
        assert self.processes() == before

    def fix_a_stuck_node(self) -> None:
        hub, worker = self.hub, self.worker
        worker.host.run("systemctl stop rke2-agent")
        self.wait_standing("w1", "stalled")
        assert "stalled" in hub.follow("stuck-node#find-the-node")
        assert "runtime.stopped" in hub.follow("stuck-node#ask-the-node-why", status=1)
        hub.follow("stuck-node#have-the-hub-fix-it")
        assert worker.host.unit("rke2-agent")["ActiveState"] == "active"

        worker.host.run("systemctl stop rke2-agent")
        self.wait_standing("w1", "stalled")
        assert "runtime.stopped" in worker.follow("stuck-node#ask-why", status=1)
        assert "runtime.stopped" in worker.follow("stuck-node#ask-someone-else", status=1)
        worker.follow("stuck-node#see-what-drover-would-do")
        assert worker.host.unit("rke2-agent")["ActiveState"] == "inactive"
        worker.follow("stuck-node#fix-it")
        assert worker.host.unit("rke2-agent")["ActiveState"] == "active"
        self.wait_standing("w1", "ready")

    def patch_and_reboot(self) -> None:
        hub, before = self.hub, list(map(boot_of, self.hosts))
        self.worker.host.write("/run/reboot-required", "")
        wait_for(lambda: listed_nodes(hub)["w1"]["reboot_required"], 90, "the hub to hear of it")
        assert "w1" in hub.follow("patch-and-reboot#see-which-hosts-need-a-reboot")
        hub.follow("patch-and-reboot#reboot-them")
        assert [boot_of(host) in before for host in self.hosts] == [True, False]
        assert self.kubectl.ready_nodes() == {"s1", "w1"} and not self.cordoned()

        hub.follow("patch-and-reboot#take-one-host-out")
        assert self.cordoned() == {"w1"}
        hub.follow("patch-and-reboot#take-one-host-out/2")
        assert not self.cordoned()

    def rotate(self) -> None:
        def secrets() -> set[str]:
            certificates = {host.read(f"{DATA}/agent/client-kubelet.crt") for host in self.hosts}
            token = self.server.host.read(f"{DATA}/server/token")
            return certificates | {token, self.hub.host.read(f"{HOME}/kubeconfig")}

        before = secrets()
        self.hub.follow("rotate#rotate-them")
        assert "w1 " in self.hub.follow("rotate#get-a-new-kubeconfig")
        self.hub.follow("rotate#rotate-it")
        assert not before & secrets()

    def back_up_and_restore(self) -> None:
        """The hub's host is lost, and the new one then restores etcd from the copied folder."""
        old = self.hub
        old.values["NAME"] = "backup-monday"
        self.kubectl("create", "configmap", "before")
        old.follow("backup-and-restore#save-etcd")
        old.follow("backup-and-restore#save-the-hub")
        self.kubectl("create", "configmap", "after")
        folders = old.host.run("tar -cC /srv backup releases", text=False).stdout
        old.host.power_off(hard=True)

        before = self.processes()
        hub = self.hub = add_hub_host(self.lab, "admin2", DIST=old.values["DIST"])
        hub.values["NAME"] = old.values["NAME"]
        hub.host.run("tar -xC /srv", input=folders)
        hub.follow("start-hub#install-the-hub")
        hub.follow("backup-and-restore#prepare-a-new-host")
        hub.follow("backup-and-restore#restore-the-database")
        hub.follow("backup-and-restore#resume")
        assert self.processes() == before

        hub.follow("backup-and-restore#check-the-snapshot")
        assert self.processes() == before
        hub.follow("backup-and-restore#restore-it")
        maps = {each["metadata"]["name"] for each in self.kubectl.get("configmaps")["items"]}
        assert maps & {"before", "after"} == {"before"}
        self.kubectl.wait_ready("s1", "w1")

    def replace_the_server(self) -> None:
        hub, old, new = self.hub, self.server, Reader(self.lab.add_host("s2"))
        hub.values["OLD"] = "s1"
        new.paste(hub.follow("replace-a-server#join-the-new-server"))
        hub.follow("replace-a-server#wait-until-it-is-ready")
        hub.follow("replace-a-server#remove-the-old-server")
        assert etcd_members(new.host) == {"s1", "s2"}
        hub.follow("replace-a-server#remove-the-old-server/2")
        self.server = new
        listed = hub.follow("replace-a-server#check-the-cluster")
        assert "s2 " in listed and "s1 " not in listed
        old.follow("replace-a-server#wipe-the-old-host")
        assert not old.host.exists(f"{DATA}/server") and not old.host.exists("/etc/drover")
        assert etcd_members(new.host) == {"s2"}

        def renewed() -> str:
            return self.kubectl.get("lease/w1", "--namespace=kube-node-lease")["spec"]["renewTime"]

        last = renewed()
        wait_for(lambda: renewed() != last, 120, "the worker's kubelet to reach the new server")
        self.kubectl("get", "configmap", "before")


def test_a_cluster_from_its_hubs_start_to_the_replacement_of_its_server(lab, dist, earlier_dist):
    cluster = Cluster(lab, share(lab, dist))
    cluster.start(share(lab, earlier_dist))
    cluster.change_config()
    cluster.upgrade()
    cluster.fix_a_stuck_node()
    cluster.patch_and_reboot()
    cluster.rotate()
    cluster.back_up_and_restore()
    cluster.replace_the_server()


def install_nginx(host: Host) -> None:
    """The files of Debian's packages, with their unit and their nginx.conf."""
    for package in ("nginx", "nginx-common"):
        folder = cache.CACHE / "debs" / package
        require(None if folder.exists() else "the lab needs nginx; run: sudo scripts/setup lab")
        files = host.lab.run(["tar", "-cC", folder, "."], text=False).stdout
        host.run("tar -xC / --keep-directory-symlink --no-overwrite-dir", input=files)
    host.run("systemctl daemon-reload")


def mock_release_page(lab: Lab, host: Host) -> None:
    """Where a hub looks for the release's sums if cluster.yaml names no `artifacts`."""
    lab.add_name("github.com")
    sums = Response(200, release().checksums.read_bytes())
    routes = {"*": lambda request: sums if "sha256sum" in request.path else Response(404)}
    MockServer(lab, routes, certificate=lab.ca.issue("github.com"), port=443)
    host.trust(lab.ca.pem)


def test_an_import_into_a_hub_behind_nginx(lab, dist):
    hub = add_hub_host(lab, "admin", DIST=share(lab, dist))
    node = Reader(lab.add_host("s1"))
    release().install(node.host, "server", {"token": "by-hand", "kubelet-arg": ["max-pods=77"]})
    install_nginx(hub.host)
    mock_release_page(lab, hub.host)
    certificate = lab.ca.issue(HUB_NAME)
    hub.host.write(f"{HOME}/fullchain.pem", certificate.pem + lab.ca.pem)
    hub.host.write(f"{HOME}/privkey.pem", certificate.key)
    hub.follow("start-hub#install-the-hub")
    assert hub.follow("start-hub#behind-a-reverse-proxy").endswith("ok")
    assert not node.host.succeeds(f"curl -k https://{HUB_NAME}:8443/healthz")

    node.host.run("systemctl start rke2-server", timeout=240)
    Kubectl.on(node.host).wait_ready("s1")
    wait_for(lambda: node.host.succeeds("pgrep kube-scheduler"), 30, "the scheduler")
    before = process_ids(node.host)
    node.paste(hub.follow("import#import-each-node"))
    assert "s1 " in hub.follow("import#check-that-all-are-there")
    hub.follow("import#save-the-clusters-config")
    learnt = yaml.safe_load(hub.host.read(FILE))
    assert learnt["machineGlobalConfig"]["kubelet-arg"] == ["max-pods=77"]
    # The kubeconfig comes from the node, over its stream through the proxy.
    assert "s1 " in hub.follow("start-hub#use-the-cluster")
    assert "/install.sh" in hub.host.read("/var/log/nginx/access.log")

    node.follow("import#undo-the-import")
    assert node.host.unit("drover")["LoadState"] == "not-found"
    assert process_ids(node.host) == before


def test_under_rancher_a_host_joins_goes_back_and_is_adopted(lab, lab_rancher, host, dist):
    reader, registry = Reader(host, DIST=share(lab, dist)), Registry(lab)
    registry.push(installer_image(lab, release()))
    reader.follow("start-rancher#install-drover")
    command = lab_rancher.command("etcd", "control-plane", "worker")
    reader.follow("start-rancher#a-new-host", input=f"{command}\n")
    machine = lab_rancher.machine(host)
    mirrors = {"mirrors": {"docker.io": {"endpoint": [registry.url]}}}
    machine.deliver(node_plan(machine, release(), registries=mirrors), max_failures=-1)
    machine.wait_healthy()
    wait_for(lambda: link_node(machine, Kubectl.on(host)), 120, "the Node to be linked")
    reader.follow("start-rancher#wait-until-the-node-is-ready")
    assert Kubectl.on(host).ready_nodes() == {host.name}

    before = process_ids(host)
    stock.install(host, machine.connection_info())  # as Rancher's upgrader does
    reader.follow("start-rancher#go-back-to-rancher-system-agent")
    assert host.succeeds(["pgrep", "-f", f"{stock.BINARY} sentinel"])
    reader.follow("start-rancher#a-node-that-is-in-the-cluster-already")
    reader.follow("start-rancher#wait-until-the-node-is-ready")
    assert running_binary(host, stock.UNIT) == "/usr/bin/drover"
    assert process_ids(host) == before
