"""Faults of RKE2, etcd and the Node, on hosts with the RKE2 stand-in and no agent.

The cases share a server and a worker, and each leaves both healthy. In the "stand-in" variants the
only evidence is a line that the stand-in prints in RKE2's words.
"""

import json
from dataclasses import dataclass

import pytest
import yaml

from lab import Host, Kubectl, release, wait_for
from lab.scenes.provoking import Cases, evidence, findings, run_remedy, show
from lab.scenes.remedying import run_printed

pytestmark = pytest.mark.slow
DATA = "/var/lib/rancher/rke2"
EXTRA = "/etc/rancher/rke2/config.yaml.d/70-extra.yaml"
TOKEN = "a-secret"
ETCD_ONLY = {f"disable-{part}": True for part in ("apiserver", "controller-manager", "scheduler")}
cases = Cases()


@dataclass
class Cluster:
    server: Host
    worker: Host
    spare: Host  # becomes a second server

    @property
    def kubectl(self) -> Kubectl:
        return Kubectl.on(self.server)

    @property
    def joining(self) -> dict:
        return {"token": TOKEN, "server": f"https://{self.server.address}:9345"}


def unit_of(host: Host) -> str:
    return "rke2-agent" if host.name == "worker" else "rke2-server"


def wait_up(host: Host) -> None:
    up = f"systemctl is-active {unit_of(host)} && curl -fs http://127.0.0.1:10248/healthz"
    wait_for(lambda: host.succeeds(up), 120, f"RKE2 on {host.name}")


def restart(host: Host, config: dict | str = "") -> None:
    """With `config` laid over the usual one."""
    host.write(EXTRA, config if isinstance(config, str) else yaml.safe_dump(config))
    unit = unit_of(host)
    host.run(f"systemctl stop {unit}; systemctl reset-failed; systemctl start --no-block {unit}")


def correct(host: Host, finding: dict, config: dict | None = None) -> None:
    """Changes the file that the remedy names, and runs its commands."""
    assert EXTRA in finding["remedy"]
    host.write(EXTRA, yaml.safe_dump(config or {}))
    host.run("systemctl reset-failed")
    run_remedy(host, finding)


def rejoin(host: Host, config: dict) -> None:
    """Without the servers that the load balancer remembers, as on a new host."""
    host.run(f"systemctl stop rke2-agent; rm -f {DATA}/agent/etc/*load-balancer.json")
    restart(host, config)


def wait_for_evidence(host: Host, words: str) -> None:
    def shown() -> bool:
        lines = evidence(findings(host)[0])
        assert words in lines, lines
        return True

    wait_for(shown, 30, f"the evidence to say {words}")


def on(host: Host):
    return lambda: findings(host)


@pytest.fixture(scope="module")
def cluster(module_lab, drover_binary):
    made = Cluster(*module_lab.add_hosts("server", "worker", "spare"))
    for host in module_lab.hosts.values():
        host.copy_in(drover_binary, "/usr/local/bin/drover")
    release().install(made.server, "server", {"token": TOKEN})
    release().install(made.spare, "server", made.joining, start=False)
    wait_up(made.server)
    release().install(made.worker, "agent", made.joining)
    made.kubectl.wait_ready("server", "worker")
    wait_for(lambda: findings(made.worker) == [], 30, "a healthy node to have no finding")
    return made


@cases.of("runtime.bad-config")
def bad_yaml(cluster):
    restart(cluster.worker, "node-label:\n  - a=b\n - c=d\n")
    finding = yield
    assert EXTRA in evidence(finding)
    correct(cluster.worker, finding)


@cases.of("runtime.stopped")
def stopped(cluster):
    cluster.worker.run("systemctl stop rke2-agent")
    run_remedy(cluster.worker, (yield))


@cases.of("runtime.token-mismatch")
def token_of_another_cluster(cluster):
    restart(cluster.worker, {"token": f"K10{'0' * 64}::server:{TOKEN}"})
    finding = yield
    assert "/cacerts" in evidence(finding)
    correct(cluster.worker, finding, {"token": cluster.server.read(f"{DATA}/server/token").strip()})


@cases.of("runtime.token-mismatch", "stand-in")
def wrong_password(cluster):
    restart(cluster.worker, {"token": "another-secret"})
    finding = yield
    assert "another-secret" not in json.dumps(finding)
    correct(cluster.worker, finding)


@cases.of("runtime.wrong-port")
def api_port(cluster):
    rejoin(cluster.worker, {"server": f"https://{cluster.server.address}:6443"})
    yield
    restart(cluster.worker)


@cases.of("runtime.supervisor-unreachable")
def closed_port(cluster):
    rule = f"INPUT -s {cluster.worker.address} -p tcp --dport 9345 -j REJECT"
    cluster.server.run(f"iptables -A {rule}")
    rejoin(cluster.worker, {})
    finding = yield
    assert f"{cluster.server.address}:9345" in finding["summary"]
    cluster.server.run(f"iptables -D {rule}")
    run_remedy(cluster.worker, finding)


@cases.of("runtime.node-password-rejected", "stand-in")
def reinstalled_host(cluster):
    cluster.worker.run("rm /etc/rancher/node/password")
    restart(cluster.worker)
    yield
    cluster.kubectl("-n", "kube-system", "delete", "secret", "worker.node-password.rke2")


@cases.of("runtime.containerd-failed")
def socket_in_the_way(cluster):
    cluster.worker.run("systemctl stop rke2-agent")
    cluster.worker.run("rm -f /run/k3s/containerd/containerd.sock*")
    cluster.worker.run("mkdir -p /run/k3s/containerd/containerd.sock.ttrpc/in-the-way")
    restart(cluster.worker)
    finding = yield
    wait_for_evidence(cluster.worker, "is a directory")
    assert "is a directory" in cluster.worker.run(finding["steps"][0]["command"]).stdout
    cluster.worker.run("rm -r /run/k3s/containerd/containerd.sock.ttrpc")


@cases.of("runtime.crash-loop")
def exit_without_a_rule(cluster):
    restart(cluster.worker, {"kubelet-arg": ["root-dir=/etc/hostname/kubelet"]})
    yield
    wait_for_evidence(cluster.worker, "not a directory")
    steps = findings(cluster.worker)[0]["steps"]
    shown = [cluster.worker.run(step["command"]).stdout for step in steps]
    assert "not a directory" in "".join(shown)
    restart(cluster.worker)


@cases.of("runtime.cert-expired")
def expired(cluster):
    path = f"{DATA}/server/tls/kube-scheduler/kube-scheduler.crt"
    cluster.server.write(path, cluster.server.lab.ca.issue("localhost", days=(-2, -1)).pem)
    finding = yield on(cluster.server)
    assert path in evidence(finding)
    run_remedy(cluster.server, finding)
    wait_for(lambda: cluster.server.succeeds(f"openssl x509 -in {path} -checkend 0"), 60, "renewal")
    wait_up(cluster.server)


@cases.of("node.name-changed")
def renamed(cluster):
    cluster.worker.run("hostname other")
    run_remedy(cluster.worker, (yield))


@cases.of("node.labels-not-applied")
def label_added_later(cluster):
    restart(cluster.worker, {"node-label": ["tier=late"]})
    finding = yield
    cluster.kubectl(*finding["remedy"].partition("kubectl ")[2].split())


@cases.of("net.node-address-missing")
def address_of_a_proxy(cluster):
    cluster.worker.write(EXTRA, "node-ip: 192.0.2.7\n")
    finding = yield
    assert f"such as {cluster.worker.address}," in finding["remedy"]
    correct(cluster.worker, finding, {"node-ip": cluster.worker.address})


@cases.of("node.cloud-uninitialized")
def no_cloud_controller(cluster):
    taint = "node.cloudprovider.kubernetes.io/uninitialized"
    cluster.kubectl("taint", "node", "worker", f"{taint}=true:NoSchedule")
    yield
    cluster.kubectl("taint", "node", "worker", f"{taint}-")  # as the controller would


@cases.of("node.cni-not-ready")
def no_cni(cluster):
    cluster.worker.run("mv /etc/cni/net.d/*.conflist /root/")
    finding = yield
    assert "NetworkReady=false" in evidence(finding)
    run_printed(cluster.worker, finding, cluster.server)
    cluster.worker.run("cp /root/*.conflist /etc/cni/net.d/")


@cases.of("node.deleted")
def deleted(cluster):
    cluster.kubectl("delete", "node", "worker")
    yield
    restart(cluster.worker)
    cluster.kubectl.wait_ready("worker")


@cases.of("runtime.config-mismatch", "stand-in")
def other_range(cluster):
    restart(cluster.spare, {"cluster-cidr": "10.52.0.0/16"})
    finding = yield on(cluster.spare)
    assert "cluster-cidr" in finding["summary"]
    correct(cluster.spare, finding, ETCD_ONLY)
    wait_up(cluster.spare)


@cases.of("runtime.stale-data")
def data_of_another_token(cluster):
    restart(cluster.spare, ETCD_ONLY | {"token": "another-secret"})
    finding = yield on(cluster.spare)
    assert f"{DATA}/server/token" in evidence(finding)
    correct(cluster.spare, finding, ETCD_ONLY)
    wait_up(cluster.spare)


@cases.of("etcd.no-quorum")
def half_of_the_members_down(cluster):
    cluster.spare.run("pkill -STOP -x etcd")
    yield on(cluster.server)
    cluster.spare.run("pkill -CONT -x etcd")


@cases.of("etcd.not-a-member", "stand-in")
def new_address(cluster):
    cluster.spare.run("ip address add 10.77.0.200/24 dev eth0")
    restart(cluster.spare, ETCD_ONLY | {"node-ip": "10.77.0.200"})
    finding = yield on(cluster.spare)
    assert "10.77.0.200" in finding["summary"]
    restart(cluster.spare, ETCD_ONLY)
    wait_up(cluster.spare)


@pytest.mark.parametrize(("code", "case"), cases)
def test_why(cluster, code, case):
    show(code, case(cluster), on(cluster.worker), timeout=90)
    wait_up(cluster.worker)
