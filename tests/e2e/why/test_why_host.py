"""Faults of a host that has not joined yet, as `drover check` and `drover join` see them."""

import json

import pytest

from lab import MockServer, Response, wait_for
from lab.rancher_standin import Rancher
from lab.scenes.provoking import Cases, evidence, findings, run_remedy, show

DATA = "/var/lib/rancher"
IN_POD_RANGE = "10.42.8.5/24 dev eth0"
cases = Cases()


@pytest.fixture(scope="module")
def booted(module_lab, drover_binary):
    host = module_lab.add_host()
    host.copy_in(drover_binary, "/usr/local/bin/drover")
    return host


@pytest.fixture
def bare(booted):
    yield booted
    booted.run(f"umount {DATA}; rm -rf /etc/rancher; ip address del {IN_POD_RANGE}", check=False)


def mount_data(host, options):
    host.run(f"mkdir -p {DATA} && mount -t tmpfs -o {options} data {DATA}")


def check(host, *flags):
    return findings(host, "check", *(flags or ["--all-roles"]))


def assert_joins(host, management):
    """In folders of its own, so that the host stays bare."""
    rancher = Rancher(host.lab, management)
    names = ("DROVER_CONFIG", "DROVER_STATE", "CATTLE_AGENT_CONFIG", "CATTLE_AGENT_VAR")
    folders = {f"{name}_DIR": f"/root/{rancher.namespace}/{name}" for name in names}
    host.run(["drover", "join", "--no-start", "--from", rancher.command("worker")], env=folders)
    assert rancher.machine(host).roles == {"worker"}


@cases.of("host.disk-full", "bytes")
def full_of_bytes(host):
    mount_data(host, "size=260m")
    host.run(f"fallocate -l 8M {DATA}/filler")
    finding = yield
    assert finding["subject"] == DATA
    run_remedy(host, finding)
    host.run(f"rm {DATA}/filler")


@cases.of("host.disk-full", "inodes")
def full_of_files(host):
    mount_data(host, "size=1g,nr_inodes=100")
    assert not host.succeeds(f"cd {DATA} && touch $(seq 200)")
    finding = yield
    assert "inodes" in finding["summary"]
    run_remedy(host, finding)
    host.run(f"rm {DATA}/*")


@cases.of("host.read-only")
def read_only(host):
    mount_data(host, "size=1g,ro")
    run_remedy(host, (yield))


@cases.of("host.noexec")
def noexec(host):
    mount_data(host, "size=1g,noexec")
    run_remedy(host, (yield))


@cases.of("host.port-in-use")
def held_port(host):
    unit = "[Service]\nExecStart=/usr/bin/python3 -m http.server 9345\n"
    host.write("/etc/systemd/system/squatter.service", unit)
    host.run("systemctl start squatter")
    finding = yield
    assert "squatter.service" in evidence(finding)
    assert check(host, "--worker") == []
    run_remedy(host, finding)


@cases.of("host.cis-prerequisites")
def not_hardened(host):
    host.write("/etc/rancher/rke2/config.yaml", "profile: cis\n")
    # On a lab host this one is a plain file.
    host.run("echo 0 > /proc/sys/kernel/panic")
    finding = yield
    assert "no user etcd" in evidence(finding)
    assert "kernel.panic: is 0" in evidence(finding)
    run_remedy(host, finding)


@cases.of("net.no-default-route")
def no_route(host):
    host.run("ip route del default && ip -6 route del default")
    run_remedy(host, (yield))
    assert f"src {host.address} " in host.run("ip route get 192.0.2.1").stdout
    host.run(f"ip route add default via {host.lab.address}")


@cases.of("net.cidr-overlap")
def overlapping_network(host):
    host.run(f"ip address add {IN_POD_RANGE}")
    finding = yield
    assert "10.42.8.0/24" in finding["summary"]
    host.write("/etc/rancher/rke2/config.yaml", "cluster-cidr: 10.52.0.0/16\n")


@cases.of("net.cidr-overlap", "running-cluster", slow=True)
def network_that_is_moved(host):
    host.run(f"ip address add {IN_POD_RANGE}")
    yield
    host.run(f"ip address del {IN_POD_RANGE} && ip address add 10.78.8.5/24 dev eth0")


@cases.of("net.nm-cloud-setup")
def cloud_setup(host):
    """The unit is written for the test. RKE2 too asks only whether it is enabled."""
    unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=NetworkManager.service\n"
    host.write("/etc/systemd/system/nm-cloud-setup.service", unit)
    assert check(host) == []
    host.run("systemctl enable nm-cloud-setup")
    finding = yield
    assert finding["severity"] == "warning", "the release is not known yet"
    run_remedy(host, finding)


@cases.of("tls.untrusted")
def unknown_ca(host):
    lab = host.lab
    server = MockServer(lab, {"/healthz": Response(200, "ok")}, certificate=lab.certificate("mock"))
    host.write("/root/ca.pem", type(lab.ca).create("another CA").pem)
    yield lambda: check(host, "--worker", "--server", server.url, "--ca-file", "/root/ca.pem")
    host.write("/root/ca.pem", lab.ca.pem)


@pytest.mark.parametrize(("code", "case"), cases)
def test_check(bare, code, case):
    show(code, case(bare), lambda: check(bare))


@pytest.mark.parametrize("refuses", [True, False])
def test_the_installed_unit_says_whether_nm_cloud_setup_matters(site, drover_binary, refuses):
    root = site.new_path("root")
    units = root / "etc/systemd/system"
    for folder in (units / "NetworkManager.service.wants", root / "var/lib/rancher/k3s/server/tls"):
        folder.mkdir(parents=True)
    (units / "NetworkManager.service.wants/nm-cloud-setup.service").touch()
    line = "ExecStartPre=/bin/sh -c '! systemctl is-enabled nm-cloud-setup.service'\n"
    (units / "k3s.service").write_text("[Service]\n" + line * refuses)
    said = site.run([drover_binary, "why", "--root", root, "--json"], check=False).stdout
    found = [(item["code"], item["severity"]) for item in json.loads(said)["findings"]]
    assert found == [("net.nm-cloud-setup", "blocking" if refuses else "warning")]


def test_a_check_can_be_skipped_by_its_code(bare):
    mount_data(bare, "size=1g,noexec")
    assert check(bare, "--worker", "--skip-check", "host.noexec") == []
    assert bare.run("drover check --worker --skip-check host.nope", check=False).returncode == 2


def test_join_stops_before_it_sends_the_token(bare, management):
    mount_data(bare, "size=1g,noexec")
    rancher = Rancher(bare.lab, management)
    result = bare.run(["drover", "join", "--json", *rancher.join_flags("worker")], check=False)
    assert result.returncode == 1
    assert json.loads(result.stdout)["error"]["code"] == "host.noexec"
    assert not [request for request in rancher.requests if "Authorization" in request.headers]
    assert not bare.exists("/etc/drover")


def test_a_host_with_nothing_on_it_is_not_called_healthy(bare):
    result = bare.run("drover why", check=False)
    assert result.returncode == 1
    assert "Nothing could be checked" in result.stdout


@pytest.mark.alone
@pytest.mark.parametrize("code", ["enroll.legacy-agent-running"])
def test_the_legacy_agent_is_told_from_the_cluster_agent(bare, management, code):
    """Both are sleep, under the name and variables of that program. It runs in a container, so
    every drover that runs outside a lab host sees this one too."""

    def start(unit, *variables):
        settings = [f"--setenv={item}" for item in ("CATTLE_SERVER=https://r.test", *variables)]
        bare.run(
            ["systemd-run", "--service-type=exec", "-u", unit, *settings, "/root/agent", "inf"]
        )

    bare.run("cp /usr/bin/sleep /root/agent")
    start("cluster-agent", "CATTLE_CLUSTER=true")
    assert check(bare) == []
    start("node-agent")
    assert [item["code"] for item in findings(bare)] == [code]
    bare.run("systemctl stop node-agent cluster-agent")
    wait_for(lambda: check(bare) == [], 10, "it to resolve")
    assert_joins(bare, management)


def test_a_token_that_is_an_ordinary_word_hides_no_fault_here_or_in_a_bundle(bare):
    config = "token: static\nkubelet-arg:\n  - cpu-manager-policy=static\n"
    bare.write("/etc/rancher/rke2/config.yaml", config)
    bare.run("drover bundle -o /root/bundle.tar.gz")
    assert "static" not in bare.run("tar -xzOf /root/bundle.tar.gz").stdout
    for command in (["why"], ["why", "--bundle", "/root/bundle.tar.gz"], ["check", "--worker"]):
        found = findings(bare, *command)
        assert "kubelet.cpu-reservation-missing" in [item["code"] for item in found], command
        assert "static" not in str(found)
