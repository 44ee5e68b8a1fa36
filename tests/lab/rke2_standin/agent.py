"""What runs on every node: the load balancers, containerd and the kubelet."""

import json
import secrets
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

from ..certs import Certificate
from ..https import Client, Refused
from ..mock import Response, Server
from . import components, joining, pki, pods, program, registries
from .balancer import Balancer, keep_current, listen
from .config import NODE_FOLDER, Config
from .program import (
    IS_K3S,
    LOCAL_API,
    NAME,
    ROUTES,
    RUNTIME_IMAGE,
    VERSION,
    fatal,
    log,
    retry,
    write,
)

CONTAINERD_SOCKET = "/run/k3s/containerd/containerd.sock"
RUNC = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc'
SUPERVISOR_BALANCER_PORT = 6444
PASSWORD_REJECTED = (
    "Node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may"
    " not match server node-passwd entry, try enabling a unique node name with the --with-node-id"
    " flag"
)


def node_password() -> str:
    return program.remembered(NODE_FOLDER / "password", lambda: secrets.token_hex(16))


def _pull_runtime_image() -> None:
    done = time.monotonic() + program.seconds_for("PULL", 0.2)

    def dial() -> None:
        if time.monotonic() < done:
            raise OSError(
                'rpc error: code = Unavailable desc = connection error: desc = "transport: Error'
                f" while dialing: dial unix {CONTAINERD_SOCKET}: connect: no such file or"
                ' directory"'
            )

    if not IS_K3S:
        log("info", f"Pulling runtime image rancher/rke2-runtime:{VERSION.replace('+', '-')}")
        retry(dial, "Waiting for cri connection", pause=0.1)


def _ask_cri_version() -> None:
    """The socket opens before the CRI service has recovered its pods. RKE2 and K3s wait until
    that answers a Version call, since a kubelet that is started sooner exits."""
    answer = subprocess.run(
        [
            *("curl", "--silent", "--max-time", "3", "--noproxy", "*", "--http2-prior-knowledge"),
            *("--unix-socket", CONTAINERD_SOCKET, "--header", "Content-Type: application/grpc"),
            *("--data-binary", "@-", "http://localhost/runtime.v1.RuntimeService/Version"),
        ],
        input=bytes(5),  # gRPC's frame for an empty message
        capture_output=True,
    )
    if not answer.stdout:
        raise OSError("rpc error: code = Unknown desc = server is not initialized yet")


def run_worker(config: Config) -> None:
    """`rke2 agent`."""
    url, token = config.get("server"), config.secret("token")
    if not token or not url:
        fatal(f"Error: --{'server' if token else 'token'} is required")
    if not url.startswith("https://"):
        fatal(f"Error: only https:// URLs are supported, invalid scheme: {url}")
    state = config.data / f"agent/etc/{NAME}-agent-load-balancer.json"
    supervisors = Balancer(state, SUPERVISOR_BALANCER_PORT, urlsplit(url).netloc)
    supervisor = retry(
        lambda: joining.connect(f"https://127.0.0.1:{SUPERVISOR_BALANCER_PORT}", "node", token),
        f"Failed to validate connection to cluster at {url}",
        "error",
        pause=1,
    )
    agent = Agent(config, supervisor)
    follow_servers(config, supervisor, supervisors)
    agent.start()
    agent.wait_for_node()
    log("info", f"{NAME} agent is up and running")
    program.notify_ready()


def follow_servers(config: Config, supervisor: Client, supervisors: Balancer | None = None) -> None:
    """Balances the local API port over the control planes, as they come and go."""
    state = config.data / f"agent/etc/{NAME}-api-server-agent-load-balancer.json"
    one_port = IS_K3S and supervisors
    host = urlsplit(config.get("server")).hostname if supervisors else None
    default = program.join_port(host, 6443) if host else ""
    api_servers = supervisors if one_port else Balancer(state, program.LOCAL_API_PORT, default)

    def refresh() -> None:
        addresses = supervisor.json(f"{ROUTES}/apiservers")
        if not addresses:
            raise OSError("no apiserver addresses are available yet")
        api_servers.update(addresses)
        if supervisors:
            hosts = [address.rpartition(":")[0] for address in addresses]
            supervisors.update([f"{host}:{program.SUPERVISOR_PORT}" for host in hosts])

    keep_current(refresh, "Waiting for apiserver addresses")


class Agent:
    def __init__(self, config: Config, supervisor: Client):
        """Returns once the supervisor has given the node its settings and certificates."""
        self.config = config
        self.supervisor = supervisor
        self.folder = config.data / "agent"
        complaint = "Waiting to retrieve agent configuration; server is not ready"
        self._settings = retry(self._fetch_configuration, complaint, pause=1)
        self._cni = next((name for name in self._settings["CNI"] if name != "multus"), "none")

    def start(self) -> None:
        if not (self.config.data / "bin").exists():
            _pull_runtime_image()
            (self.config.data / "bin").symlink_to(RUNTIME_IMAGE)
        pods.manifests(self.config).mkdir(exist_ok=True)
        self._start_containerd()
        components.start_kubelet(self.config, self._kubelet_arguments())

    def check_kubelet(self) -> None:
        socket.create_connection((self.config.loopback, 10248), 2).close()

    def wait_for_node(self) -> None:
        """Then the CNI's pod would start. What stands in for it is its liveness endpoint."""
        identity = Certificate.load(self.folder / "client-kubelet")
        api = Client(LOCAL_API, identity.load_into(self.supervisor.tls))
        path = f"/api/v1/nodes/{self.config.node_name}"
        retry(lambda: api.fetch(path), "Waiting for node to be registered")
        if self._cni in ("calico", "canal"):
            Server(listen("127.0.0.1", 9099), lambda _: Response(body="live\n"), None)

    def _fetch_configuration(self) -> dict:
        try:
            settings = self.supervisor.json(f"{ROUTES}/config")
        except OSError as error:
            raise OSError(f"failed to retrieve configuration from server: {error}") from error
        for name in ("server-ca.crt", "client-ca.crt"):
            write(self.folder / name, self.supervisor.fetch(f"{ROUTES}/{name}").decode())
        identity = {
            f"{NAME}-Node-Name": self.config.node_name,
            f"{NAME}-Node-Password": node_password(),
            f"{NAME}-Node-IP": ",".join(self.config.node_ips),
        }
        for name in ("serving-kubelet", "client-kubelet"):
            try:
                issued = self.supervisor.fetch(f"{ROUTES}/{name}.crt", headers=identity)
            except Refused as error:
                reason = PASSWORD_REJECTED if error.status == 403 else error
                raise OSError(f"{self.folder}/{name}.crt: {reason}") from error
            Certificate(**json.loads(issued)).save(self.folder / name)
        pki.write_kubeconfig(
            self.folder / "kubelet.kubeconfig",
            self.folder / "server-ca.crt",
            self.folder / "client-kubelet",
        )
        return settings

    def _start_containerd(self) -> None:
        if self._cni != "none":
            plugin = {"type": "bridge", "bridge": "cni0", "ipam": {"type": "host-local"}}
            plugin["ipam"]["subnet"] = self._settings["ClusterIPRanges"].split(",")[0]
            network = {"cniVersion": "1.0.0", "name": self._cni, "plugins": [plugin]}
            write(Path(f"/etc/cni/net.d/10-{self._cni}.conflist"), json.dumps(network))
        sandbox = self.config.get("pause-image") or pods.SANDBOX_IMAGE
        settings = write(
            self.folder / "etc/containerd/config.toml",
            f'version = 2\nroot = "{self.folder}/containerd"\nstate = "/run/k3s/containerd"\n'
            f'[grpc]\naddress = "{CONTAINERD_SOCKET}"\n'
            f'[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "{sandbox}"\n'
            "disable_cgroup = true\ndisable_apparmor = true\ndisable_hugetlb_controller = true\n"
            "restrict_oom_score_adj = true\n"
            '[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "native"\n'
            f'[{RUNC}]\nruntime_type = "io.containerd.runc.v2"\n'
            f'[{RUNC}.options]\nBinaryName = "{RUNTIME_IMAGE}/rootless-runc"\n'
            "NoNewKeyring = true\n"
            f'[plugins."io.containerd.grpc.v1.cri".cni]\nbin_dir = "{RUNTIME_IMAGE}"\n'
            + registries.for_containerd(self.config),
        )
        log_file = self.folder / "containerd/containerd.log"
        log("info", f"Logging containerd to {log_file}")
        components.start_vital(["containerd", "-c", str(settings)], log_file)
        retry(_ask_cri_version, "Waiting for containerd startup", pause=0.05)
        log("info", "containerd is now running")
        retry(self._import_images, "Failed to import images")

    def _import_images(self) -> None:
        done = self.folder / "containerd" / f"imported-{VERSION}"
        ctr = [
            RUNTIME_IMAGE / "ctr",
            f"--address={CONTAINERD_SOCKET}",
            "--namespace=k8s.io",
            "images",
        ]
        commands = (
            ["import", "--snapshotter=native", RUNTIME_IMAGE / "pod-image.tar"],
            ["tag", "--force", pods.SANDBOX_IMAGE, pods.COMPONENT_IMAGE],
        )
        for command in () if done.exists() else commands:
            result = subprocess.run([*ctr, *command], capture_output=True, text=True)
            if result.returncode:
                raise OSError(result.stderr.strip())
        done.touch()

    def _kubelet_arguments(self) -> list[str]:
        config = self.config
        drop_ins = self.folder / "etc/kubelet.conf.d"
        write(drop_ins / f"00-{NAME}-defaults.conf", json.dumps(self._kubelet_defaults(), indent=1))
        built_in = {
            "config-dir": drop_ins,
            "hostname-override": config.node_name,
            "kubeconfig": self.folder / "kubelet.kubeconfig",
            "node-ip": ",".join(config.node_ips),
            "node-labels": ",".join(config.all("node-label")),
        }
        if taints := config.all("node-taint"):
            built_in["register-with-taints"] = ",".join(taints)
        if config.get("cloud-provider-name"):
            built_in["cloud-provider"] = "external"
        elif self._settings["DisableCCM"] != "true":
            built_in["provider-id"] = f"{NAME}://{config.node_name}"
        arguments = config.arguments("kubelet", built_in | components.VERSION_FLAG)
        (drop_ins / "10-cli-config.conf").unlink(missing_ok=True)
        for argument in [each for each in arguments if each.startswith("--config=")]:
            arguments.remove(argument)
            shutil.copy(argument.partition("=")[2], drop_ins / "10-cli-config.conf")
        return arguments

    def _kubelet_defaults(self) -> dict:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"x509": {"clientCAFile": f"{self.folder}/client-ca.crt"}},
            "tlsCertFile": f"{self.folder}/serving-kubelet.crt",
            "tlsPrivateKeyFile": f"{self.folder}/serving-kubelet.key",
            "clusterDNS": self._settings["ClusterDNSs"].split(","),
            "clusterDomain": self._settings["ClusterDomain"],
            "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
            "evictionHard": {"imagefs.available": "5%", "nodefs.available": "5%"},
            "failSwapOn": False,
            "healthzBindAddress": self.config.loopback,
            "staticPodPath": str(pods.manifests(self.config)),
            # A lab host may not make cgroups for pods.
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
        }
