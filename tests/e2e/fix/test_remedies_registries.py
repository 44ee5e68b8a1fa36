"""The remedies for an image that the runtime cannot pull, by hand and under a hub.

The image is the sandbox of every pod, so etcd cannot start without it. containerd, the kubelet and
the registry are real, and the RKE2 stand-in passes registries.yaml on to containerd.
"""

import re

import pytest
import yaml

from lab import Host, Kubectl, Proxy, Registry, cache, release, wait_for
from lab.hub_cluster import HubCluster, cluster_file
from lab.scenes.etcd_faults import assert_data_kept, store_data, wait_up
from lab.scenes.provoking import findings
from lab.scenes.remedying import run_on_hub, run_printed
from lab.scenes.stalls import hosts_with_drover, root_cause

pytestmark = pytest.mark.slow
PAUSE = "rancher/mirrored-pause:3.6"
LOGIN = {"username": Registry.USER, "password": Registry.PASSWORD}


def with_the_image(lab, **options) -> Registry:
    registry = Registry(lab, **options)
    source = f"docker-archive:{cache.runtime_image()}/pod-image.tar"
    login = f"--dest-creds={Registry.USER}:{Registry.PASSWORD}"
    place = f"docker://{registry.host}/{PAUSE}"
    lab.run(["skopeo", "copy", "--quiet", "--dest-tls-verify=false", login, source, place])
    return registry


def assert_pulled(host: Host, registry: Registry) -> None:
    wait_up(host)
    Kubectl.on(host).wait_ready(host.name)
    assert registry.downloads()
    wait_for(lambda: not [f for f in findings(host) if f["severity"] == "blocking"], 90, "no fault")


def test_registries_yaml_is_changed_by_hand(lab, drover_binary):
    def follow(code: str, saying: str, change: dict) -> None:
        finding = root_cause(host, code, 120)
        assert saying in finding["remedy"]
        settings.update(change)
        path = re.search(r"/etc/\S+/registries.yaml", finding["remedy"])[0]
        host.write(path, yaml.safe_dump(settings))
        run_printed(host, finding)

    [host], settings = hosts_with_drover(lab, drover_binary, "alone"), {}
    release().install(host, "server", {"token": "a-secret"})
    Kubectl.on(host).wait_ready(host.name)
    store_data(host)
    registry = with_the_image(lab, tls=True, password=True)
    host.write("/root/ca.pem", lab.ca.pem)
    host.write(
        "/etc/rancher/rke2/config.yaml.d/70-pause.yaml", f"pause-image: {registry.host}/{PAUSE}"
    )
    host.run("rke2-killall.sh; systemctl start --no-block rke2-server")

    trust = {"tls": {"ca_file": "/root/ca.pem"}}
    follow("image.untrusted", "tls.ca_file", {"configs": {registry.host: trust}})
    follow("image.unauthorized", "auth", {"configs": {registry.host: trust | {"auth": LOGIN}}})
    assert_pulled(host, registry)
    assert_data_kept(host)


@pytest.mark.parametrize(
    ("code", "saying"),
    [("image.unreachable", "starts with http://"), ("image.airgap-missing", "a reachable mirror")],
)
def test_a_mirror_is_named_in_cluster_yaml(lab, hub_binary, host, code, saying):
    def apply(step: dict) -> None:
        mirrors = {"mirrors": {named: {"endpoint": [registry.url]}}}
        run_on_hub(cluster.hub, step["command"], file | {"registries": mirrors})

    registry = with_the_image(lab)
    closed = f"{lab.name_for('registry')}:{lab.free_port()}"
    named = registry.host if code == "image.unreachable" else closed
    file = cluster_file(release(), pause_image=f"{named}/{PAUSE}")
    cluster = HubCluster(lab, hub_binary, file)
    cluster.join(host, "all-roles")
    finding = root_cause(host, code, 120)
    assert saying in finding["remedy"]
    run_printed(host, finding, manager=apply)
    cluster.wait_ready(host)
    assert_pulled(host, registry)


def test_the_runtime_gets_its_proxy_from_cluster_yaml(lab, hub_binary, host):
    """The agent gets the proxy only after it has started the runtime."""

    def apply(step: dict) -> None:
        assert "agentEnvVars" in step["text"]
        listed = [{"name": name, "value": value} for name, value in variables.items()]
        run_on_hub(cluster.hub, step["command"], file | {"agentEnvVars": listed})

    registry, proxy = with_the_image(lab, tls=True), Proxy(lab)
    variables = {"HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url}
    variables["NO_PROXY"] = f"localhost,127.0.0.0/8,10.0.0.0/8,{lab.name_for('hub')}"
    host.trust(lab.ca.pem)
    host.run(f"iptables -A OUTPUT -p tcp --dport {registry.port} -j REJECT")
    file = cluster_file(release(), pause_image=f"{registry.host}/{PAUSE}")
    cluster = HubCluster(lab, hub_binary, file)
    cluster.join(host, "all-roles")
    root_cause(host, "image.airgap-missing", 120)
    host.write("/etc/drover/environment", "".join(f"{n}={v}\n" for n, v in variables.items()))
    host.run("systemctl restart drover")
    cluster.hub.finding(host.name, "net.proxy-missing", timeout=90)
    [finding] = [item for item in findings(host) if item["code"] == "net.proxy-missing"]
    run_printed(host, finding, manager=apply)
    cluster.wait_ready(host)
    assert_pulled(host, registry)
    assert f"CONNECT {registry.host}" in proxy.requests()
