"""What can befall the real etcd of an RKE2 server, and the data that must outlast the remedy."""

from subprocess import CompletedProcess

from lab import Host, Kubectl, wait_for
from lab.host import RUNTIME_IMAGE

DATA = "/var/lib/rancher/rke2"
QUOTA = 16 * 2**20
# Before it starts a changed etcd pod, the kubelet waits minutes for the API server that needs it.
NEW_ETCD_SECONDS = 360
FLIP_A_BYTE = """
import sys
with open(sys.argv[1], "r+b") as log:
    log.seek(log.read(2**24).index(b"/registry/"))
    log.write(b"#")
"""


def quota(size: int) -> dict:
    return {"etcd-arg": [f"quota-backend-bytes={size}"]}


def etcdctl(host: Host, arguments: str, **options) -> CompletedProcess:
    tls = f"{DATA}/server/tls/etcd"
    access = f"--cacert={tls}/server-ca.crt --cert={tls}/client.crt --key={tls}/client.key"
    command = f"{RUNTIME_IMAGE}/etcdctl --endpoints=https://127.0.0.1:2379 {access} {arguments}"
    return host.run(command, **options)


def fill_quota(host: Host) -> None:
    def refused() -> bool:
        return "space exceeded" in etcdctl(host, "put fill", input="x" * 2**20, check=False).stderr

    wait_for(refused, 90, "etcd to refuse a write")


def wait_for_quota(host: Host, size: int) -> None:
    def running_quota() -> float:
        metric = "curl -s http://127.0.0.1:2381/metrics | grep ^etcd_server_quota_backend_bytes"
        return float(host.run(metric).stdout.split()[1])

    wait_for(lambda: running_quota() == size, NEW_ETCD_SECONDS, f"a new etcd on {host.name}")


def write_to_old_etcd(host: Host, invocation: str) -> None:
    """As a busy cluster would, once RKE2 has cleared the alarm and before its etcd is replaced."""
    _wait_for_etcd_test(host, invocation)
    etcdctl(host, "put fill", input="x" * 2**20, check=False)


def clear_alarm_again(finding: dict, hosts: list[Host]) -> None:
    """Follows the remedy's step for an alarm that has outlasted the change of the quota."""
    text = next(step["text"] for step in finding["steps"] if "once more" in step["text"])
    restart = text[text.index("systemctl") :].removesuffix(".")
    if not wait_for(lambda: etcdctl(hosts[0], "alarm list"), 120, "etcd's alarms").stdout:
        return
    for host in hosts:
        before = host.unit("rke2-server")["InvocationID"]
        host.run(restart)
        _wait_for_etcd_test(host, before)


def _wait_for_etcd_test(host: Host, earlier_invocation: str) -> None:
    def passed() -> bool:
        now = host.unit("rke2-server")["InvocationID"]
        said = host.journal(f"_SYSTEMD_INVOCATION_ID={now}")
        return now != earlier_invocation and "ETCD server is now running" in said

    wait_for(passed, NEW_ETCD_SECONDS, f"a restarted RKE2 on {host.name} to reach etcd")


def damage_log(host: Host) -> None:
    """Changes a record of the write-ahead log while etcd is down, as a power cut might."""
    host.run("rke2-killall.sh")
    log = host.run(f"ls {DATA}/server/db/etcd/member/wal/*.wal").stdout.split()[-1]
    host.run(["python3", "-c", FLIP_A_BYTE, log])
    host.run("systemctl reset-failed; systemctl start --no-block rke2-server")


def wait_up(host: Host) -> None:
    active = "systemctl is-active rke2-server"
    wait_for(lambda: host.succeeds(active), NEW_ETCD_SECONDS, f"RKE2 on {host.name}")


def store_data(host: Host) -> None:
    Kubectl.on(host)("create", "configmap", "kept", "--from-literal=word=before")


def assert_data_kept(host: Host) -> None:
    """And that the cluster takes writes."""
    kubectl = Kubectl.on(host)
    write = ("annotate", "--overwrite", "configmap", "kept", "--request-timeout=10s")
    version = wait_for(lambda: kubectl.get("configmap", "kept"), 120, "the API server")["metadata"]
    wait_for(lambda: kubectl(*write, f"after={version['resourceVersion']}"), 180, "a write")
    assert kubectl.get("configmap", "kept")["data"] == {"word": "before"}


def assert_backed_up(host: Host) -> None:
    host.run(
        "cd $(ls -d /var/lib/rke2-server-backup-* | tail -1) && ls token db/etcd/member/snap/db"
    )
