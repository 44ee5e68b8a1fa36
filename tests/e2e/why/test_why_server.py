"""Faults between a host and Rancher. No agent runs, so `drover why` finds them all by itself."""

import email.utils
import json
import socket
import threading
import time
from urllib.parse import urlsplit

import pytest

from lab import Proxy, Response
from lab.rancher_standin import Rancher, faults
from lab.scenes.provoking import Cases, evidence, findings, run_remedy, show

CONNECTION = "/var/lib/rancher/agent/rancher2_connection_info.json"
ENVIRONMENT = "/etc/default/rancher-system-agent"
cases = Cases()


@pytest.fixture(scope="module")
def joined(module_lab, management, drover_binary):
    rancher = Rancher(module_lab, management)
    host = module_lab.add_host()
    host.copy_in(drover_binary, "/usr/local/bin/drover")
    join(host, rancher)
    rancher.machine(host).deliver({})
    assert findings(host) == []
    return host, rancher


def join(host, rancher):
    host.run(["drover", "join", "--no-start", *rancher.join_flags("etcd", "control-plane")])


def serve(rancher, certificate=None):
    rancher.stop()
    rancher.start(certificate)


def drop_packets(host, rancher):
    port = urlsplit(rancher.url).port
    host.run(
        "nft add table inet fault && nft add chain inet fault out '{ type filter hook output"
        f" priority 0; }}' && nft add rule inet fault out tcp dport {port} drop"
    )


@cases.of("net.dns")
def unknown_name(host, rancher):
    names = host.read("/etc/hosts")
    host.write("/etc/hosts", names.replace("rancher.", "other."))
    finding = yield
    assert urlsplit(rancher.url).hostname in finding["summary"]
    host.write("/etc/hosts", names)
    run_remedy(host, finding)


@cases.of("net.refused")
def server_down(_host, rancher):
    rancher.stop()
    yield
    rancher.start()


@cases.of("net.timeout")
def dropped_packets(host, rancher):
    drop_packets(host, rancher)
    yield
    host.run("nft delete table inet fault")


@cases.of("net.proxy-failed")
def wrong_proxy_password(host, _rancher):
    proxy = Proxy(host.lab)
    host.write(ENVIRONMENT, f"HTTPS_PROXY={proxy.url.replace(proxy.password, 'wrong-secret')}\n")
    finding = yield
    assert "wrong-secret" not in json.dumps(finding)
    host.write(ENVIRONMENT, f"HTTPS_PROXY={proxy.url}\n")


@cases.of("net.proxy-missing", slow=True)
def proxy_only_in_the_shell(host, rancher):
    proxy = Proxy(host.lab)
    drop_packets(host, rancher)
    finding = yield lambda: findings(host, env={"HTTPS_PROXY": proxy.url})
    assert ENVIRONMENT in finding["remedy"]
    assert proxy.password not in json.dumps(finding)
    host.write(ENVIRONMENT, f"HTTPS_PROXY={proxy.url}\n")


@cases.of("tls.expired")
def expired(host, rancher):
    serve(rancher, host.lab.ca.issue(host.lab.name_for("rancher"), days=(-9, -2)))
    run_remedy(host, (yield))
    serve(rancher, host.lab.certificate("rancher"))


@cases.of("tls.name-mismatch")
def another_name(host, rancher):
    serve(rancher, host.lab.ca.issue("elsewhere.lab.test"))
    finding = yield
    assert "elsewhere.lab.test" in finding["summary"]
    serve(rancher, host.lab.certificate("rancher"))


@cases.of("tls.ca-changed")
def another_ca(host, rancher):
    serve(rancher, type(host.lab.ca).create("a new CA").issue(host.lab.name_for("rancher")))
    finding = yield
    assert "a new CA" in evidence(finding)
    serve(rancher, host.lab.certificate("rancher"))


@cases.of("host.clock-skew")
def clock_behind(host, rancher):
    """Hosts share this machine's clock, so it is the server that is two days ahead."""
    serve(rancher, host.lab.ca.issue(host.lab.name_for("rancher"), days=(1, 9)))
    date = email.utils.formatdate(time.time() + 2 * 86400, usegmt=True)
    with rancher.inject(Response(200, "ok", {"Date": date}), on="any"):
        finding = yield
    assert "48 hours behind" in finding["summary"]
    serve(rancher, host.lab.certificate("rancher"))


def answered_with(fault):
    def case(_host, rancher):
        with rancher.inject(fault, on="any"):
            yield

    return case


cases.of("enroll.server-not-ready")(answered_with(faults.NOT_READY))
cases.of("enroll.not-a-server")(answered_with(Response(404, "default backend - 404")))
cases.of("enroll.no-answer", slow=True)(answered_with(faults.HANG))


@cases.of("enroll.connection-file-corrupt")
def error_saved_as_the_file(host, rancher):
    host.write(CONNECTION, "machine not found by request", 0o600)
    finding = yield
    assert "machine not found by request" in evidence(finding)
    join(host, rancher)


@cases.of("enroll.credential-revoked", slow=True)
def revoked(host, rancher):
    rancher.machine(host).revoke()
    yield
    join(host, rancher)


@cases.of("cluster.role-missing")
def empty_secret(host, rancher):
    machine = rancher.machine(host)
    machine.delete_secret()
    machine.create_secret()
    finding = yield
    assert "worker" in finding["summary"]
    assert finding["confidence"] == "likely"
    machine.deliver({})


@pytest.mark.parametrize(("code", "case"), cases)
def test_why(joined, code, case):
    host, rancher = joined
    try:
        show(code, case(host, rancher), lambda: findings(host))
    finally:
        host.run(f"rm -f {ENVIRONMENT}; nft flush ruleset")


def answer_names(server: socket.socket, address: str) -> None:
    """Every name has that IPv4 address, and no other. An empty datagram ends it."""
    while (received := server.recvfrom(512))[0]:
        query, client = received
        question = query[12 : query.index(0, 12) + 5]
        record = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton(address)
        records = [record] * (question[-4:-2] == b"\0\1")
        counts = bytes([0, 1, 0, len(records), 0, 0, 0, 0])
        server.sendto(query[:2] + b"\x81\x80" + counts + question + b"".join(records), client)


@pytest.mark.slow
def test_a_silent_first_name_server_is_no_fault(joined):
    host, lab = joined[0], joined[0].lab
    lab.add_address("10.77.0.253")
    with lab.inside():
        silent, second = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    kept = {path: host.read(path) for path in ("/etc/hosts", "/etc/resolv.conf")}
    with silent, second:
        silent.bind(("10.77.0.253", 53))
        second.bind((lab.address, 53))
        answering = threading.Thread(target=answer_names, args=(second, lab.address), daemon=True)
        answering.start()
        try:
            host.write("/etc/hosts", kept["/etc/hosts"].replace("rancher.", "other."))
            host.write("/etc/resolv.conf", f"nameserver 10.77.0.253\nnameserver {lab.address}\n")
            assert findings(host) == []
            assert b"rancher" in silent.recv(512, socket.MSG_DONTWAIT)
        finally:
            for path, content in kept.items():
                host.write(path, content)
            silent.sendto(b"", (lab.address, 53))
            answering.join(10)


@pytest.mark.parametrize(
    ("code", "wrong"),
    [
        pytest.param(code, wrong, id=code)
        for code, wrong in {
            "enroll.token-rejected": {"token": "not-the-token"},
            "tls.checksum-mismatch": {"checksum": "0" * 64},
            "enroll.legacy-command": {"start": "docker run -d rancher/rancher-agent:v2.9.3"},
        }.items()
    ],
)
def test_join(joined, module_lab, drover_binary, code, wrong):
    _, rancher = joined
    host = module_lab.add_host(code.partition(".")[2])
    host.copy_in(drover_binary, "/usr/local/bin/drover")
    right = {
        "start": f"curl -fL {rancher.url}/system-agent-install.sh | sudo sh -s -",
        "token": rancher.token,
        "checksum": rancher.ca_checksum,
    }

    def paste(parts):
        text = "{start} --token {token} --ca-checksum {checksum}".format(**parts)
        text += f" --server {rancher.url} --etcd --controlplane"
        return host.run(["drover", "join", "--no-start", "--json", "--from", text], check=False)

    assert json.loads(paste(right | wrong).stdout)["error"]["code"] == code
    seen = len(rancher.requests)
    assert paste(right).returncode == 0
    assert "/v3/connect/agent" in [request.path for request in rancher.requests[seen:]]
