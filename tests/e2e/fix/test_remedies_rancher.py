"""The remedies' branches for a node under Rancher, run as they are printed on three etcd members.

Rancher is the stand-in, so for a step in Rancher the test does what Rancher would. The tests share
the cluster, and each starts from what the one before has left.
"""

from dataclasses import dataclass

import pytest

from lab import Host, Kubectl, Registry, installer_image, release, wait_for
from lab.hub_cluster import etcd_members
from lab.rancher_standin import (
    Rancher,
    install_only,
    link_node,
    node_plan,
    snapshot_plan,
    stop_plan,
)
from lab.scenes.etcd_faults import (
    DATA,
    QUOTA,
    assert_backed_up,
    assert_data_kept,
    clear_alarm_again,
    damage_log,
    etcdctl,
    fill_quota,
    quota,
    store_data,
    wait_for_quota,
)
from lab.scenes.rancher_node import sh
from lab.scenes.remedying import WAYS, remedy, root_finding, run_printed
from lab.scenes.stalls import hosts_with_drover, wait_well

pytestmark = pytest.mark.slow
ROLES = {"first": ("etcd", "control-plane", "worker"), "second": ("etcd",), "third": ("etcd",)}


@dataclass
class Cluster:
    rancher: Rancher
    registry: Registry
    hosts: list[Host]
    quota_bytes: int = QUOTA

    def plan(self, host: Host) -> dict:
        mirrors = {"mirrors": {"docker.io": {"endpoint": [self.registry.url]}}}
        join = "" if host is self.hosts[0] else self.hosts[0].address
        machine = self.rancher.machine(host)
        config = quota(self.quota_bytes)
        return node_plan(machine, release(), join=join, registries=mirrors, config=config)

    def deliver(self, host: Host) -> None:
        machine = self.rancher.machine(host)
        machine.deliver(self.plan(host), max_failures=-1)
        machine.wait_applied(240)

    def register(self, host: Host) -> None:
        host.run(["drover", "join", *self.rancher.join_flags(*ROLES[host.name])])
        self.deliver(host)
        machine, kubectl = self.rancher.machine(host), Kubectl.on(self.hosts[0])
        machine.wait_healthy(240)
        wait_for(lambda: link_node(machine, kubectl), 120, f"{host.name} to be linked")

    def delete_machine(self, host: Host) -> None:
        machine = self.rancher.machine(host)
        machine.delete_secret()
        machine.revoke()
        for key in [key for key, known in self.rancher.machines.items() if known is machine]:
            del self.rancher.machines[key]


@pytest.fixture(scope="module")
def cluster(module_lab, management, drover_binary):
    registry = Registry(module_lab)
    registry.push(installer_image(module_lab, release()))
    hosts = hosts_with_drover(module_lab, drover_binary, *ROLES)
    made = Cluster(Rancher(module_lab, management), registry, hosts)
    for host in hosts:
        made.register(host)
    store_data(hosts[0])
    return made


@pytest.mark.parametrize("way", WAYS)
def test_a_stopped_member(cluster, way):
    host = cluster.hosts[1]
    wait_well(host)
    host.run("rke2-killall.sh")
    remedy(way, host, "runtime.stopped")
    cluster.rancher.machine(host).wait_healthy()
    wait_well(host)


def test_a_member_with_damaged_data_is_replaced(cluster):
    def delete_it(step: dict) -> None:
        if step["risk"] == "destructive":
            assert "Delete its machine" in step["text"]
            Kubectl.on(first)("delete", "node", third.name)
            wait_for(lambda: etcd_members(first) == {"first", "second"}, 60, "its member to go")
            cluster.delete_machine(third)

    first, _, third = cluster.hosts
    damage_log(third)
    run_printed(third, root_finding(third, "etcd.data-corrupt"), manager=delete_it)
    cluster.register(third)
    wait_well(third)
    assert etcd_members(third) == set(ROLES)
    assert_backed_up(third)
    assert_data_kept(first)


def test_a_full_quota(cluster):
    def change_the_cluster(step: dict) -> None:
        assert f"quota-backend-bytes={2 * QUOTA} to etcd-arg" in step["text"]
        cluster.quota_bytes = 2 * QUOTA
        for host in cluster.hosts:
            host.run("rm /etc/rancher/rke2/config.yaml.d/99-etcd-quota.yaml")
            cluster.deliver(host)
            cluster.rancher.machine(host).wait_healthy(240)

    first = cluster.hosts[0]
    fill_quota(first)
    finding = root_finding(first, "etcd.no-space")
    steps = finding["steps"]
    each = next(i for i, step in enumerate(steps) if "on each etcd server in turn" in step["text"])
    run_printed(first, {"steps": steps[:each]})
    for host in cluster.hosts:
        run_printed(host, {"steps": [steps[each]]})
        wait_for_quota(host, 2 * QUOTA)
    clear_alarm_again(finding, cluster.hosts)
    assert_data_kept(first)
    run_printed(first, {"steps": steps[each + 1 :]}, first, change_the_cluster)
    for host in cluster.hosts:
        wait_for_quota(host, 2 * QUOTA)
        wait_well(host)
    assert etcdctl(first, "alarm list").stdout == ""
    assert_data_kept(first)


def test_the_survivor_of_a_lost_quorum_is_restored(cluster):
    def carry_out(plan: dict) -> None:
        machine.deliver(plan, max_failures=1)
        machine.wait_applied(240)

    def restore(step: dict) -> None:
        assert "delete the lost machines and restore the newest snapshot" in step["text"]
        for host in lost:
            cluster.delete_machine(host)
        newest = first.run(f"ls -t {DATA}/server/db/snapshots/*").stdout.split()[0]
        reset = f"rke2 server --cluster-reset --cluster-reset-restore-path={newest}"
        plan = stop_plan(usual)
        plan["instructions"] += [
            install_only(usual),
            sh("remove", f"rm -rf {DATA}/server/db/etcd"),
            sh("reset", reset),
        ]
        carry_out(plan)
        carry_out(usual)
        machine.wait_healthy(240)
        Kubectl.on(first)("delete", "node", *(host.name for host in lost))

    first, *lost = cluster.hosts
    machine, usual = cluster.rancher.machine(first), cluster.plan(first)
    carry_out(snapshot_plan(usual))
    carry_out(usual)
    for host in lost:
        host.power_off(hard=True)
    run_printed(first, root_finding(first, "etcd.no-quorum", 240), manager=restore)
    wait_well(first)
    assert etcd_members(first) == {"first"}
    assert_backed_up(first)
    assert_data_kept(first)
