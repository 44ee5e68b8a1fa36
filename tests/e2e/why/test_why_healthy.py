"""A server's life under the hub: an obstacle that lets go by itself, and then no alarm at all."""

import pytest

from lab import RKE2_VERSION, release, wait_for
from lab.hub_cluster import HubCluster, cluster_file, events_of
from lab.scenes.provoking import findings, run_remedy
from lab.scenes.remedying import run_printed


@pytest.mark.slow
def test_a_healthy_join_restart_upgrade_and_reboot_raise_no_blocking_finding(lab, hub_binary, host):
    # Only the plan asks for the profile, so it is the service's check that meets this, not join's.
    cluster = HubCluster(lab, hub_binary, cluster_file(release(), protect_kernel_defaults=True))
    host.run("echo 0 > /proc/sys/kernel/panic")
    cluster.join(host, "all-roles")
    obstacle = cluster.hub.finding(host.name, "host.cis-prerequisites", timeout=30)
    assert not host.exists("/usr/local/bin/rke2")
    seen = len(events_of(host))
    run_remedy(host, obstacle)
    cluster.wait_ready(host)

    host.run("systemctl restart rke2-server")
    wait_for(lambda: findings(host) == [], 60, "no finding after the restart")
    cluster.hub.apply(cluster_file(release(RKE2_VERSION.replace("r1", "r2"))))
    cluster.wait_ready(host)
    host.reboot()
    wait_for(lambda: host.succeeds("systemctl is-active rke2-server"), 120, "RKE2 to be back")
    host.run("drover status --wait", timeout=120)

    assert findings(host) == []
    assert [event for event in events_of(host)[seen:] if event.get("severity") == "blocking"] == []


@pytest.mark.slow
def test_a_pull_that_outlasts_a_usual_start_is_a_warning(lab, hub_binary, host):
    host.write("/etc/default/rke2-server", "LAB_PULL_SECONDS=345\n")
    cluster = HubCluster(lab, hub_binary, cluster_file(release()))
    cluster.join(host, "all-roles")
    slow = cluster.hub.finding(host.name, "stage.overdue", timeout=400)
    assert (slow["severity"], "pulling" in slow["summary"]) == ("warning", True)
    journal, _ = run_printed(host, slow)
    assert "Waiting for cri connection" in journal
    cluster.wait_ready(host)
    assert [event for event in events_of(host) if event.get("severity") == "blocking"] == []
