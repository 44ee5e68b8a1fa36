"""The remedies for a host that the hub will not import. The tests share a hub, and run in order."""

import re

import pytest

from lab import Kubectl, release, wait_for
from lab.hub_cluster import process_ids
from lab.running_hub import RunningHub
from lab.scenes.etcd_faults import assert_data_kept, store_data, wait_up
from lab.scenes.remedying import run_on_hub

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hub(module_lab, hub_binary):
    return RunningHub(module_lab, hub_binary)


@pytest.fixture(scope="module")
def servers(module_lab):
    """Each is a cluster of its own. The first has a flag in its unit."""
    hosts = module_lab.add_hosts("flagged", "stranger")
    for host in hosts:
        release().install(host, "server", {"token": f"of-{host.name}"}, start=False)
    unit = hosts[0].unit("rke2-server")["FragmentPath"]
    hosts[0].run(["sed", "-i", "/^ExecStart=/s/$/ --tls-san=api.lab.test/", unit])
    for host in hosts:
        host.run("systemctl daemon-reload && systemctl start --no-block rke2-server")
    for host in hosts:
        wait_up(host)
        Kubectl.on(host).wait_ready(host.name)
        wait_for(lambda host=host: host.succeeds("pgrep kube-scheduler"), 60, "the scheduler")
        store_data(host)
    return hosts


def import_command(hub: RunningHub) -> str:
    return hub("join-command", "--import", "--all-roles")["command"]


def test_a_flag_is_moved_to_the_config_file(hub, servers):
    host = servers[0]
    before = process_ids(host)
    said = host.run(import_command(hub), check=False).stderr
    assert "cluster.import-refused" in said and "--tls-san" in said
    path, reload = re.search(r"Move them to (\S+), and run ([\w -]+)\.", said).groups()
    host.write(path, host.read(path) + "tls-san: [api.lab.test]\n", 0o600)
    host.run(["sed", "-i", "s/ --tls-san=.*//", host.unit("rke2-server")["FragmentPath"]])
    host.run(reload)

    host.run(import_command(hub))
    wait_for(lambda: hub.nodes()[host.name]["stage"] == "ready", 120, "the import")
    assert "api.lab.test" in hub.run("cluster", "show").stdout
    assert process_ids(host) == before
    assert_data_kept(host)


def test_a_host_of_another_cluster_is_given_up(hub, servers):
    host = servers[1]
    before = process_ids(host)
    host.run(import_command(hub))
    hub.finding(host.name, "cluster.import-refused", "another cluster", 90)
    run_on_hub(hub, f"drover-hub node remove --force {host.name}")
    host.run("drover leave")
    wait_for(lambda: hub.nodes().keys() == {"flagged"}, 60, "the hub to forget the host")
    assert process_ids(host) == before
    assert_data_kept(host)

    other = RunningHub(hub.site, hub.binary)
    host.run(import_command(other))
    wait_for(lambda: other.nodes()[host.name]["stage"] == "ready", 120, "the other hub's import")
    assert process_ids(host) == before
