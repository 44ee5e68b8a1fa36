"""`rke2 server`: the order in which a server starts, and what it does from then on."""

import contextlib
import json
import secrets
import time

from ..https import Client, lines
from . import bootstrap, control_plane, etcd, joining, pki, pods, program
from .agent import Agent, follow_servers, node_password
from .balancer import Balancer, keep_current
from .config import Config
from .etcd import API_ADDRESSES
from .program import IS_K3S, LOCAL_API, NAME, ROUTES, background, fatal, log, retry, write
from .supervisor import SECRETS, Supervisor, check_node_password, password_secret

ETCD_MARKS = f"etcd.{NAME}.cattle.io"
BOOTSTRAP_FAILED = "Error: preparing server: failed to bootstrap cluster data"
# Key, name in /config, default. All servers must agree on these.
CRITICAL = (
    ("cluster-cidr", "ClusterIPRanges", "10.42.0.0/16"),
    ("service-cidr", "ServiceIPRanges", "10.43.0.0/16"),
    ("cluster-dns", "ClusterDNSs", "10.43.0.10"),
    ("cluster-domain", "ClusterDomain", "cluster.local"),
    ("disable-cloud-controller", "DisableCCM", "false"),
    ("egress-selector-mode", "EgressSelectorMode", "agent"),
    ("embedded-registry", "EmbeddedRegistry", "false"),
    ("supervisor-metrics", "SupervisorMetrics", "false"),
)


def server_password(config: Config) -> str:
    saved = config.data / "server/token"
    token = config.secret("token") or (saved.read_text().strip() if saved.exists() else "")
    if not token and config.get("server"):
        fatal("Error: invalid flag use; --token is required with --server")
    return joining.parse_token(token)[1] or secrets.token_hex(16)


class ServerNode:
    def __init__(self, config: Config):
        self.config = config
        self.has_etcd = not config.on("disable-etcd")
        self.has_api = not config.on("disable-apiserver")
        if not self.has_etcd and not config.get("server"):
            fatal("Error: invalid flag use; --server is required with --disable-etcd")
        password = server_password(config)
        agent_password = joining.parse_token(config.secret("agent-token"))[1] or password
        self.passwords = {"server": password, "node": agent_password}
        self._member = etcd.Member(config)
        peers = self._bootstrap()
        if not IS_K3S and not (config.tls / "serving-kube-apiserver.crt").exists():
            # Both are about to be replaced, and a new kubelet ends no pod of an old manifest
            # until it has heard from an API server.
            for name in ("kube-apiserver", "etcd"):
                pods.stop_pod(config, name)
        pki.issue_certificates(config)
        pki.write_kubeconfigs(config)
        self._write_tokens()
        self._peers = peers
        self.etcd = etcd.Etcd(config, [etcd.LOCAL])
        self.api = Client(LOCAL_API, pki.client_context(config, "server-ca", "client-admin"))

    def run(self) -> None:
        config = self.config
        Supervisor(self)
        own_url = f"https://127.0.0.1:{program.SUPERVISOR_PORT}"
        agent = Agent(config, joining.connect(own_url, "node", self.passwords["node"]))
        agent.start()
        if not self.has_api:
            follow_servers(config, agent.supervisor)
        if not self.has_etcd:
            self._follow_etcd()
        if not IS_K3S:
            # It is the kubelet that runs static pods, so a dead one shows as etcd being away.
            refused = "dial tcp 127.0.0.1:2379: connect"
            retry(agent.check_kubelet, f"Failed to test etcd connection: {refused}", pause=0.1)
        if self.has_etcd:
            self._member.start(self._peers)
            retry(self._save_bootstrap, "Failed to save bootstrap data")
        if self.has_api:
            self._start_control_plane()
        log("info", f"{NAME} is up and running")
        program.notify_ready()
        if self.has_api:
            control_plane.start_controllers(config)
            background(self._keep_watching_nodes)
        if self.has_etcd:
            background(self._watch_membership)
        agent.wait_for_node()
        retry(self._finish_node, "Unable to set control-plane role label")

    def shared_settings(self) -> dict:
        config = self.config
        settings = {name: ",".join(config.all(key)) or usual for key, name, usual in CRITICAL}
        return settings | {"CNI": config.split("cni") or ["flannel" if IS_K3S else "canal"]}

    def api_servers(self) -> list[str]:
        return self.etcd.values(API_ADDRESSES)

    def _bootstrap(self) -> list[str]:
        """Gets the cluster's CAs. Returns the client URLs of its etcd members, if it joins one."""
        config = self.config
        if self._member.has_data:
            self._member.leave_if_removed()
        if (self._member.folder / "tombstone").exists():
            log("info", "tombstone file has been detected, removing data dir to rejoin the cluster")
            self._member.set_aside()
        saved = config.data / "server/token"
        earlier = joining.parse_token(saved.read_text().strip())[1] if saved.exists() else None
        # Only a token that has changed is worth the time that it takes to read the data.
        changed = self._member.has_data and earlier not in (None, self.passwords["server"])
        if changed and not bootstrap.load_from_copy(self._member.folder, self.passwords["server"]):
            fatal(f"{BOOTSTRAP_FAILED}: {bootstrap.DIFFERENT_TOKEN}")
        if not config.get("server"):
            if not pki.has_authorities(config):
                pki.create_authorities(config)
            return []
        known = config.data / "server/db/etcd-endpoints.json"
        try:
            write(known, json.dumps(self._join()))
        except OSError as error:
            if not (pki.has_authorities(config) and known.exists()):
                if not self._member.has_data:
                    fatal(f"{BOOTSTRAP_FAILED}: {error}")
                return []
            log("warning", f"Unable to reconcile with remote datastore: {error}")
        return json.loads(known.read_text())

    def _join(self) -> list[str]:
        config = self.config
        token = config.secret("token") or self.passwords["server"]
        step = "failed to validate token"
        try:
            other = joining.connect(config.get("server").rstrip("/"), "server", token)
            step = "failed to validate server configuration"
            theirs = other.json(f"{ROUTES}/config")
            for key, name, _ in CRITICAL:
                if theirs[name] != self.shared_settings()[name]:
                    log("warning", f"critical configuration mismatched: {key}")
                    problem = "critical configuration value mismatch between servers"
                    fatal(f"{BOOTSTRAP_FAILED}: {step}: {problem}")
            step = "failed to get bootstrap data"
            pki.import_authorities(config, other.json(f"{ROUTES}/server-bootstrap"))
            return etcd.client_urls(other.json("/db/info")["members"])
        except OSError as error:
            raise OSError(f"{step}: {error}") from error

    def _follow_etcd(self) -> None:
        """A server without etcd finds the members behind the port where its own would be."""
        state = self.config.data / f"agent/etc/{NAME}-etcd-server-load-balancer.json"
        balancer = Balancer(state, 2379)

        def use(urls: list[str]) -> None:
            balancer.update(list(dict.fromkeys(url.removeprefix("https://") for url in urls)))

        use(self._peers + balancer.servers)
        keep_current(
            lambda: use(etcd.client_urls(self.etcd.members())), "Failed to list etcd members"
        )

    def _write_tokens(self) -> None:
        ca_hash = pki.authority(self.config, "server-ca").checksum
        for file, user in (("token", "server"), ("node-token", "server"), ("agent-token", "node")):
            token = f"K10{ca_hash}::{user}:{self.passwords[user]}\n"
            write(self.config.data / "server" / file, token)

    def _save_bootstrap(self) -> None:
        bootstrap.save(self.etcd, self.config, self.passwords["server"])

    def _start_control_plane(self) -> None:
        config = self.config
        (config.data / "server/manifests").mkdir(exist_ok=True)
        control_plane.start_api_server(config)
        retry(lambda: self.api.fetch("/readyz"), "Waiting for API server to become available")
        log("info", "Kube API server is now running")
        key = f"{API_ADDRESSES}/{config.node_name}"
        address = program.join_port(config.node_ips[0], 6443)
        retry(lambda: self.etcd.put(key, address), "Failed to publish the API server's address")

    def _finish_node(self) -> None:
        name = self.config.node_name
        roles = {"etcd": self.has_etcd, "control-plane": self.has_api}
        labels = {f"node-role.kubernetes.io/{role}": "true" for role, has in roles.items() if has}
        self.api.json(f"/api/v1/nodes/{name}", "PATCH", {"metadata": {"labels": labels}})
        if self._member.reset_flag.exists():
            # The snapshot may have the password of an earlier host with this name.
            with contextlib.suppress(OSError):
                self.api.fetch(f"{SECRETS}/{password_secret(name)}", "DELETE")
            self._member.reset_flag.unlink()
        if not check_node_password(self.api, name, node_password()):
            problem = f"unable to verify password for node {name}: hash does not match"
            log("warning", f"Deferred node password secret validation failed: {problem}")

    def _watch_membership(self) -> None:
        while True:
            self._member.leave_if_removed()
            time.sleep(3)

    def _keep_watching_nodes(self) -> None:
        while True:
            retry(self._watch_nodes, "Failed to watch nodes", pause=2)
            time.sleep(1)

    def _watch_nodes(self) -> None:
        """A Node takes its password, its etcd member and its API address with it. An annotation
        removes the member alone."""
        patient = Client(LOCAL_API, self.api.tls, timeout=None)
        with patient.open("GET", "/api/v1/nodes?watch=true") as events:
            for line in lines(events):
                if line.startswith(b'{"type":"DELETED"'):
                    background(self._forget, json.loads(line)["object"]["metadata"]["name"])
                elif f'"{ETCD_MARKS}/remove":"true"'.encode() in line:
                    background(self._remove_marked, json.loads(line)["object"]["metadata"])

    def _remove_marked(self, node: dict) -> None:
        done = f"{ETCD_MARKS}/removed-node-name"
        with contextlib.suppress(OSError):
            if done not in node["annotations"] and (name := self._remove_member(node["name"])):
                patch = {"metadata": {"annotations": {done: name}}}
                self.api.json(f"/api/v1/nodes/{node['name']}", "PATCH", patch)

    def _forget(self, node: str) -> None:
        # Every server tries; all but the first are refused.
        with contextlib.suppress(OSError):
            self.api.fetch(f"{SECRETS}/{password_secret(node)}", "DELETE")
        with contextlib.suppress(OSError):
            self.etcd.delete(f"{API_ADDRESSES}/{node}")
            self._remove_member(node)

    def _remove_member(self, node: str) -> str | None:
        members = self.etcd.members()
        for member in members:
            if etcd.node_of(member) == node and len(members) > 1:
                log("info", f"Removing name={member['name']} from etcd")
                self.etcd.call("cluster/member/remove", ID=member["ID"])
                return member["name"]
        return None
