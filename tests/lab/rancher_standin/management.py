"""The cluster that Rancher itself runs in: a real etcd and kube-apiserver, on loopback."""

import json
import shutil
from pathlib import Path

from ..cache import tool
from ..https import Client, kubeconfig
from ..site import Site


class Management:
    """Slow to start, so tests share one. Each Rancher has a namespace of its own in it."""

    def __init__(self, site: Site):
        self._site = site
        self._etcd_url, self._peer_url = (f"http://127.0.0.1:{site.free_port()}" for _ in range(2))
        self._port = site.free_port()
        url = f"https://127.0.0.1:{self._port}"
        admin = site.ca.issue(common_name="admin", groups=("system:masters",))
        crt, key = admin.save(site.dir / "admin")
        trust = {"certificate-authority": f"{site.dir}/ca.crt"}
        login = {"client-certificate": str(crt), "client-key": str(key)}
        self.kubeconfig = site.dir / "admin.kubeconfig"
        self.kubeconfig.write_text(json.dumps(kubeconfig(url, trust, login)))
        self.admin = Client(url, site.ca.client_context(admin))
        self.anonymous = Client(url, site.ca.client_context(), timeout=None)
        self.ca = site.ca.pem
        site.ca.save(site.dir / "ca")
        site.certificate().save(site.dir / "serving")
        self._start()

    def backup(self) -> Path:
        snapshot = self._site.new_path("snapshot.db")
        self._etcdctl("snapshot", "save", snapshot)
        return snapshot

    def restore(self, snapshot: Path) -> None:
        """Everything goes back to the backup, resourceVersions included."""
        self._api_server.kill()
        self._etcd.kill()
        shutil.rmtree(self._site.dir / "etcd")
        self._etcdctl("snapshot", "restore", snapshot, *self._member_flags())
        self._start()

    def _etcdctl(self, *arguments: object) -> None:
        self._site.run([tool("etcdctl"), f"--endpoints={self._etcd_url}", *arguments])

    def _member_flags(self) -> list[str]:
        return [
            f"--data-dir={self._site.dir}/etcd",
            f"--initial-cluster=default={self._peer_url}",
            f"--initial-advertise-peer-urls={self._peer_url}",
        ]

    def _start(self) -> None:
        folder = self._site.dir
        etcd = [
            *self._member_flags(),
            f"--listen-peer-urls={self._peer_url}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            *("--unsafe-no-fsync", "--logger=zap", "--log-level=error"),
        ]
        api_server = [
            f"--etcd-servers={self._etcd_url}",
            f"--secure-port={self._port}",
            f"--client-ca-file={folder}/ca.crt",
            f"--tls-cert-file={folder}/serving.crt",
            f"--tls-private-key-file={folder}/serving.key",
            f"--service-account-key-file={folder}/ca.key",
            f"--service-account-signing-key-file={folder}/ca.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.43.0.0/16",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--enable-priority-and-fairness=false"),
            *("--authorization-mode=RBAC", "--watch-cache=false"),
        ]
        self._etcd = self._site.spawn([tool("etcd"), *etcd])
        self._api_server = self._site.spawn(
            [tool("kube-apiserver"), *api_server], env={"GOGC": "400"}
        )
        self._api_server.wait_until(lambda: self.admin.fetch("/readyz"), 180, "the API server")
