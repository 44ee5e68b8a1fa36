"""Routine work on three servers and two workers, judged by the cluster itself."""

import json
import stat
from pathlib import Path

import pytest

from lab import K3S_VERSION, release, wait_for
from lab.hub_cluster import etcd_members, process_ids
from lab.s3 import S3Server
from lab.scenes.day_two import LONG, SERVER, RunningCluster, Watcher, boot_of

pytestmark = pytest.mark.slow
RUNTIMES = pytest.mark.parametrize("version", ["", K3S_VERSION], ids=["rke2", "k3s"])


def serial_of(cluster, host, path: str) -> str:
    return host.run(["openssl", "x509", "-noout", "-serial", "-in", cluster.data(path)]).stdout


def reboot_all(cluster) -> None:
    before = list(map(boot_of, cluster.hosts))
    with Watcher(cluster) as watcher:
        cluster.do("node", "reboot", "--all")
    assert all(boot_of(host) not in before for host in cluster.hosts)
    assert len(watcher.samples) > 20 and None not in watcher.samples, "no API server answered"
    assert min(watcher.samples) >= 2, watcher.samples


def restore_first_write(cluster) -> None:
    cluster.write("first")
    cluster.do("snapshot", "save", "--name", "between")
    cluster.write("second")
    (snapshot,) = cluster.hub("snapshot", "list")["snapshots"]
    assert snapshot["version"] == cluster.runtime.version and snapshot["bytes"] > 0
    told = cluster.hub.run("snapshot", "restore", snapshot["name"], "--yes", timeout=LONG).stderr
    assert "reset-etcd: done" in told and "runtime.stopped: A restore" not in told, told
    assert [cluster.written(server) for server in cluster.servers] == [{"first"}] * 3
    for server in cluster.servers:
        kept = server.run(["find", cluster.data("server"), "-path", "*/member/snap/db"]).stdout
        assert len(kept.split()) >= 2, "the old data is kept aside"


def rotate_both(cluster) -> None:
    leaves = [(host, "agent/client-kubelet.crt") for host in cluster.hosts]
    leaves += [(host, "server/tls/serving-kube-apiserver.crt") for host in cluster.servers]
    before = {serial_of(cluster, *leaf) for leaf in leaves}
    token = cluster.token(cluster.servers[0])
    with Watcher(cluster) as watcher:
        cluster.do("rotate", "certificates")
        assert not before & {serial_of(cluster, *leaf) for leaf in leaves}
        cluster.do("rotate", "token")
    assert None not in watcher.samples, "no API server answered"
    (new_token,) = set(map(cluster.token, cluster.servers))
    assert new_token != token
    for server in cluster.servers[1:]:
        assert "runtime.token-mismatch" not in server.journal("-t", "drover")


@RUNTIMES
def test_a_reboot_a_restore_and_both_rotations_and_then_a_new_server(lab, hub_binary, version):
    cluster = RunningCluster(lab, hub_binary, version).build(servers=3, workers=2)
    cluster.run_workload(replicas=3, available=2)
    for work in (reboot_all, restore_first_write, rotate_both):
        work(cluster)
        cluster.assert_whole()
    cluster.servers += cluster.grow(s4=SERVER)
    cluster.assert_whole()
    assert cluster.written(cluster.servers[-1]) == {"first"}


@pytest.mark.parametrize("source, version", [("file", ""), ("s3", ""), ("s3", K3S_VERSION)])
def test_the_only_server_is_lost_and_restored_on_a_new_host(lab, hub_binary, source, version):
    config = S3Server(lab).config if source == "s3" else {}
    if version:
        config["etcd-s3-endpoint-ca"] = lab.ca.pem  # and otherwise in base64
    cluster = RunningCluster(lab, hub_binary, version, **config).build(servers=1, workers=2)
    cluster.write("first")
    cluster.do("snapshot", "save", "--name", "nightly")
    cluster.write("second")
    fetched = cluster.hub("snapshot", "fetch", "nightly", "--output", lab.new_path("fetched"))
    for key in ("file", "restore_file"):
        assert stat.S_IMODE((lab.dir / fetched[key]).stat().st_mode) == 0o600
    kit = json.loads((lab.dir / fetched["restore_file"]).read_text())
    assert kit["token"] == cluster.token(cluster.servers[0])

    cluster.servers.pop().power_off(hard=True)
    cluster.servers.append(lab.add_host("new"))
    cluster.join(cluster.servers[0], *SERVER.split())
    restore = ("snapshot", "restore", fetched["name" if source == "s3" else "file"])
    wait_for(lambda: cluster.hub(*restore, "--dry-run"), 180, "the hub to see that s1 is lost")
    cluster.do(*restore, "--yes")
    assert cluster.written() == {"first"}
    cluster.assert_whole()
    assert set(cluster.hub.nodes()) == {"new", "w1", "w2"}
    cluster.wait_ready(*cluster.hosts)


def test_a_restore_goes_back_over_an_upgrade_and_a_rotation(lab, hub_binary):
    old, new = release("v1.33.5+rke2r1"), release()
    cluster = RunningCluster(lab, hub_binary, old.version).build(servers=1, workers=1)
    cluster.write("first")
    token = cluster.token(cluster.servers[0])
    upgrade = cluster.file | {"kubernetesVersion": new.version, "artifacts": str(new.folder)}
    cluster.do("apply", "-f", cluster.hub.write(upgrade), "--wait")
    (snapshot,) = cluster.hub("snapshot", "list")["snapshots"]
    assert snapshot["version"] == old.version
    cluster.write("second")
    cluster.do("rotate", "token")

    cluster.do("snapshot", "restore", snapshot["name"], "--yes")
    assert cluster.written() == {"first"} and cluster.token(cluster.servers[0]) == token
    for host in cluster.hosts:
        assert old.version in host.run("/usr/local/bin/rke2 --version").stdout
    cluster.assert_whole()
    cluster.wait_ready(*cluster.hosts)


def test_a_new_hub_restores_a_fetched_snapshot_on_a_host_with_the_old_name(lab, hub_binary):
    lost = RunningCluster(lab, hub_binary).build(servers=1, workers=0)
    lost.write("first")
    lost.do("snapshot", "save")
    file = lost.hub("snapshot", "fetch", "on-demand", "--output", lab.new_path("fetched"))["file"]
    lost.servers[0].power_off(hard=True)
    lost.hub.process.stop()

    cluster = RunningCluster(lab, hub_binary)
    cluster.servers.append(new := lab.add_host("new"))
    cluster.join(new, *SERVER.split(), flags="--node-name s1")
    wait_for(lambda: cluster.hub.nodes()["s1"]["joined"], 180, "an empty cluster")
    cluster.write("empty")
    damaged = lab.new_path("damaged")
    damaged.write_bytes(Path(file).read_bytes()[:-4096])
    before = process_ids(new)
    for words, reason in [([file], "of another cluster"), ([damaged, "--adopt-tokens"], "damaged")]:
        status, error = cluster.hub.refusal("snapshot", "restore", "--yes", *words)
        assert status != 0 and reason in error["message"]
    assert set(before) <= set(process_ids(new))

    cluster.do("snapshot", "restore", file, "--yes", "--adopt-tokens")
    assert cluster.written() == {"first"}
    cluster.do("node", "restart", "s1")
    cluster.on().wait_ready("s1")
    assert new.address in str(cluster.on().nodes()["s1"]["status"]["addresses"])


def test_a_restore_with_etcd_and_the_control_plane_on_separate_hosts(lab, hub_binary):
    cluster = RunningCluster(lab, hub_binary)
    etcd, control_plane, _ = cluster.grow(e1="etcd", c1="controlplane", w1="worker")
    cluster.servers.append(control_plane)
    cluster.write("first")
    cluster.do("snapshot", "save")
    cluster.write("second")
    cluster.do("snapshot", "restore", "on-demand", "--yes")
    assert cluster.written() == {"first"} and etcd_members(etcd) == {"e1"}
    cluster.on().wait_ready("e1", "c1", "w1")
