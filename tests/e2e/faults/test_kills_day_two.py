"""The hub and the agent are killed in each step of a restore and of the two rotations."""

import re
import time

import pytest

from lab.scenes.day_two import LONG, RunningCluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(module_lab, hub_binary):
    return RunningCluster(module_lab, hub_binary).build(servers=3, workers=2)


def records_on(host) -> set[str]:
    return {path.name for path in (host.dir / "disk/var/lib/drover/actions").glob("*.json")}


def kill_agent(host) -> None:
    host.run("systemctl kill --kill-whom=main --signal=KILL drover", check=False)


def kill_in_each_step(cluster, *words: str) -> set[str]:
    """Gives the actions at which the hub was killed.

    The hub is killed when it logs that a step begins. An agent is killed when it has recorded an
    action, which it does just before it starts, and when it has been given a plan.
    """
    hub, hosts = cluster.hub, {host.name: host for host in cluster.hosts}
    # After a restore the first server takes one more plan, and a rotation is refused meanwhile.
    cluster.wait_ready(*cluster.hosts)
    recorded = {host: records_on(host) for host in cluster.hosts}
    id = hub(*words, "--no-wait")["operation"]
    struck: set[tuple[str, str]] = set()
    deadline = time.monotonic() + LONG
    while f"Operation {id}: succeeded" not in (log := hub.process.output()):
        going = not re.search(f"Operation {id}: failed", log) and time.monotonic() < deadline
        assert going, hub.run("ops", "show", str(id)).stdout
        begun = set(re.findall(rf"Operation {id}: (\w+) ([\w-]+): running", log)) - struck
        if begun:
            hub.process.kill()
            hub.start()
            struck |= begun
        for host in {hosts[node] for node, action in begun if action == "apply-plan"}:
            kill_agent(host)
        for host in cluster.hosts:
            if records_on(host) - recorded[host]:
                recorded[host] = records_on(host)
                kill_agent(host)
        if begun and hub.operation(id)["state"] == "succeeded":
            break
        time.sleep(0.02)
    return {action for _, action in struck}


def resets_and_moves(cluster, host) -> tuple[int, int]:
    """Each reset leaves a folder of the runtime's, and each move one with the copy's id."""
    names = host.run(["ls", cluster.data("server/db")]).stdout
    return tuple(len(re.findall(rf"etcd-old-\d+{end}\n", names)) for end in ("", r"-\w+"))


def test_a_restore_goes_on_after_each_kill_and_resets_once(cluster):
    cluster.write("first")
    cluster.do("snapshot", "save", "--name", "kept")
    cluster.write("second")
    struck = kill_in_each_step(cluster, "snapshot", "restore", "kept", "--yes")
    assert struck >= {"hold-runtime", "apply-plan", "reset-etcd", "start-runtime", "await-healthy"}
    assert struck >= {"move-etcd-aside", "prune-nodes"}
    assert [cluster.written(server) for server in cluster.servers] == [{"first"}] * 3
    assert [resets_and_moves(cluster, each) for each in cluster.servers] == [(1, 1), (0, 1), (0, 1)]
    cluster.assert_whole()


def test_the_rotation_of_the_token_goes_on_after_each_kill(cluster):
    before = cluster.token(cluster.servers[0])
    struck = kill_in_each_step(cluster, "rotate", "token")
    assert struck >= {"expect-token", "rotate-token", "apply-plan", "restart-runtime"}
    (token,) = set(map(cluster.token, cluster.servers))
    assert token != before
    for server in cluster.servers:
        assert token in server.read("/etc/rancher/rke2/config.yaml.d/50-drover.yaml")
    cluster.assert_whole()


def test_the_rotation_of_certificates_goes_on_after_each_kill(cluster):
    path = cluster.data("server/tls/serving-kube-apiserver.crt")
    before = [server.read(path) for server in cluster.servers]
    assert "rotate-certificates" in kill_in_each_step(cluster, "rotate", "certificates")
    assert not set(before) & {server.read(path) for server in cluster.servers}
    cluster.assert_whole()
