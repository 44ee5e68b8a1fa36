"""`drover-hub nodes --kubeconfig`, on a real API server and under the shipped Role."""

import base64
import hashlib
import json
from pathlib import Path

import pytest
import yaml

from lab import tool, wait_for
from lab.https import kubeconfig
from lab.rancher_standin import plan_file, stop_plan
from lab.scenes.rancher_node import CAUSE, Node, sh

RBAC = Path(__file__).resolve().parents[3] / "packaging/examples/fleet-reader.yaml"
MACHINES = "machines.cluster.x-k8s.io"
LABEL = "rke.cattle.io/machine"


def kubeconfig_of(site, management, space: str, account: str) -> Path:
    admin, path = management.admin, f"/api/v1/namespaces/{space}/serviceaccounts/{account}/token"
    user = {"token": admin.json(path, "POST", {"spec": {}})["status"]["token"]}
    ca = {"certificate-authority-data": base64.b64encode(management.ca.encode()).decode()}
    file = site.new_path("kubeconfig")
    file.write_text(json.dumps(kubeconfig(admin.url, ca, user)))
    return file


def operators_shell(site, management, space: str) -> dict[str, str]:
    """The variables with which a pasted kubectl command acts as an administrator."""
    account = {"metadata": {"name": "operator"}}
    management.admin.json(f"/api/v1/namespaces/{space}/serviceaccounts", "POST", account)
    binding = {
        "metadata": {"name": f"{space}-operator"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": space}],
    }
    management.admin.json("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "POST", binding)
    shell = {"HOME": str(site.dir), "PATH": f"{tool('kubectl').parent}:/usr/bin:/bin"}
    shell["KUBECONFIG"] = str(kubeconfig_of(site, management, space, "operator"))
    wait_for(lambda: site.run("kubectl get nodes", env=shell), 30, "the binding to take effect")
    return shell


@pytest.fixture
def read(site, rancher, management, hub_binary):
    """Runs the command as the shipped service account."""
    admin, space = management.admin, rancher.namespace
    for item in yaml.safe_load_all(RBAC.read_text().replace("fleet-default", space)):
        group = "api/v1" if item["apiVersion"] == "v1" else f"apis/{item['apiVersion']}"
        admin.json(f"/{group}/namespaces/{space}/{item['kind'].lower()}s", "POST", item)
    file = kubeconfig_of(site, management, space, "drover-fleet-reader")

    def run(*flags: str, **options):
        words = [hub_binary, "nodes", f"--kubeconfig={file}", f"--namespace={space}", *flags]
        return site.run(words, **options)

    wait_for(run, 30, "the Role to take effect")
    return run


def listed(read) -> dict[str, dict]:
    return {node["name"]: node for node in json.loads(read("--json").stdout)["nodes"]}


def applied(machine, label: str, healthy: bool = True) -> None:
    """What the stock agent writes, for a plan that came long ago."""
    config = json.dumps({"node-label": [f"rke.cattle.io/machine={label}"]})
    file = plan_file("/etc/rancher/rke2/config.yaml.d/50-rancher.yaml", config)
    checksum = machine.deliver({"files": [file]}, plan_state=False)
    probes = json.dumps({"kubelet": {"healthy": healthy}})
    long_ago = {"rke.cattle.io/plan-last-updated": "2020-01-01T00:00:00Z"}
    machine.edit({"applied-checksum": checksum, "probe-statuses": probes}, annotations=long_ago)


def test_roles_stock_agents_and_drover_across_pages(site, rancher, management, read, drover_binary):
    node = Node(site, rancher, drover_binary, ("etcd", "control-plane"))
    node.start()
    server = node.machine
    labels = {"rke.cattle.io/cluster-name": "other", "rke.cattle.io/worker-role": "true"}
    for number in range(55):
        secret = {
            "metadata": {"name": f"a{number}", "labels": labels},
            "type": "rke.cattle.io/machine-plan",
        }
        management.admin.json(f"/api/v1/namespaces/{rancher.namespace}/secrets", "POST", secret)
    nodes = listed(read)
    assert len(nodes) == 56
    (missing,) = nodes[server.name]["findings"]
    assert missing["confidence"] == "certain" and missing["remedy"].endswith("with --worker")
    assert "other has no etcd or controlplane" in nodes["a54"]["activity"]

    waits, fails, unhealthy = (rancher.add_machine("worker") for _ in range(3))
    server.deliver({"instructions": [sh("install", "exit 7")]}, max_failures=1)
    fails.deliver(b"{}", plan_state=False)
    fails.edit({"failed-checksum": hashlib.sha256(b"{}").hexdigest(), "failure-count": "3"})
    applied(unhealthy, "uid", healthy=False)
    wait_for(lambda: "plan." in server.text("drover-status"), 20, "the failure to be reported")
    nodes = listed(read)
    assert (nodes[server.name]["agent"], nodes[server.name]["standing"]) == ("drover", "stalled")
    assert nodes[waits.name]["waits_for"] == server.name
    assert (nodes[fails.name]["agent"], nodes[fails.name]["stage"]) == ("stock", "failed")
    assert nodes[unhealthy.name]["root_cause"] == "probe.failing/kubelet"
    assert f"Holds up: lab/{waits.name}" in read().stdout

    refused = read("--namespace=default", check=False)
    assert refused.returncode == 1 and "fleet-reader.yaml" in refused.stderr


def test_waiting_for_node_ref_is_settled_by_uid(site, rancher, management, read):
    machines = [rancher.add_machine("etcd", "control-plane", "worker") for _ in range(4)]
    assert "Machines were not read" in read().stderr
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "cluster.x-k8s.io",
        "scope": "Namespaced",
        "names": {"plural": "machines", "kind": "Machine"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": MACHINES}, "spec": spec}
    management.admin.json(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "POST", definition
    )
    path = f"/apis/cluster.x-k8s.io/v1beta1/namespaces/{rancher.namespace}/machines"
    wait_for(lambda: management.admin.json(path), 30, "Machines to be served")

    linked, unlinked, wrong_plan, wrong_node = machines
    uids = {}
    for machine in machines:
        status = {"nodeRef": {"name": "host-1"}} if machine is linked else {}
        made = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "status": status}
        made["metadata"] = {"name": machine.name}
        uids[machine] = management.admin.json(path, "POST", made)["metadata"]["uid"]
        applied(machine, "another" if machine is wrong_plan else uids[machine])
    said = {"id": "node.machine-label-mismatch", "severity": "blocking", "summary": "It differs."}
    status = {"v": 1, "plan": wrong_node.checksum, "stage": "linking", "findings": [said]}
    wrong_node.edit({"drover-status": json.dumps(status)})

    nodes = listed(read)
    assert (nodes[linked.name]["standing"], nodes[linked.name]["node"]) == ("ready", "host-1")
    assert nodes[unlinked.name]["root_cause"] == "node.not-linked"
    commands = {}
    for machine in (wrong_plan, wrong_node):
        (finding,) = nodes[machine.name]["findings"]
        assert finding["code"] == "node.machine-label-mismatch"
        commands[machine] = [step["command"] for step in finding["steps"] if step["command"]]
    assert commands[wrong_node] == ["drover fix node.machine-label-mismatch"]

    # Pasted as they are, the commands relabel that machine's Node and no other.
    for name, label in (("mislabelled", "another"), ("bystander", uids[unlinked])):
        node = {"metadata": {"name": name, "labels": {LABEL: label}}}
        management.admin.json("/api/v1/nodes", "POST", node)
        site.on_close(lambda n=name: management.admin.json(f"/api/v1/nodes/{n}", "DELETE"))
    shell = operators_shell(site, management, rancher.namespace)
    for command in commands[wrong_plan]:
        site.run(command, env=shell)
    for name, machine in (("mislabelled", wrong_plan), ("bystander", unlinked)):
        labels = management.admin.json(f"/api/v1/nodes/{name}")["metadata"]["labels"]
        assert labels[LABEL] == uids[machine]


def test_a_stale_status_never_makes_a_node_better_than_the_stock_keys_say(rancher, read):
    dead, stopped = (rancher.add_machine("etcd", "control-plane", "worker") for _ in range(2))
    applied(dead, "uid", healthy=False)
    probes = {"kubelet": {"healthy": False}, f"{CAUSE}kubelet.bad-flag: It exits.": {}}
    dead.edit({"probe-statuses": json.dumps(probes)})
    stopped.edit({"applied-checksum": stopped.deliver(stop_plan({"files": []}), plan_state=False)})
    for machine in (dead, stopped):
        status = {"v": 1, "plan": machine.checksum, "stage": "ready", "findings": []}
        machine.edit({"drover-status": json.dumps(status)})
    imported = rancher.add_machine("etcd")
    imported.edit(labels={"rke.cattle.io/cluster-name": "c-imported"})
    imported.mark_imported()

    nodes = listed(read)
    assert [finding["id"] for finding in nodes[dead.name]["findings"]] == ["probe.failing/kubelet"]
    assert (nodes[dead.name]["stage"], nodes[stopped.name]["stage"]) == ("starting", "stopped")
    assert nodes[imported.name]["findings"] == []
