"""Starting the real programs: as children, or the way static pods live."""

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

from .config import Config
from .program import (
    IS_K3S,
    KUBERNETES_VERSION,
    NAME,
    RUNTIME_IMAGE,
    VERSION,
    background,
    fatal,
    log,
    write,
)

# Collecting garbage less often saves a good part of the CPU time of a start.
ENVIRONMENT = {"GOGC": "400", "GOMAXPROCS": "2", "PATH": f"{RUNTIME_IMAGE}:{os.environ['PATH']}"}
# Kubernetes lets a flag add build metadata to its version, and nothing more.
VERSION_FLAG = {"version": VERSION} if VERSION.startswith(f"{KUBERNETES_VERSION}+") else {}

# Runs "$@" with its output in the file $0, in the form of a container runtime's log.
POD_LOGGER = r"""exec "$@" > >(while IFS= read -r line; do
  printf '%(%FT%T)T.%s000Z stderr F %s\n' -1 "${EPOCHREALTIME#*.}" "$line"; done >> "$0") 2>&1"""


def run_child(command: list[str], log_file: Path | None) -> int:
    """Returns its exit status. It dies with us; without a file, it logs where we do."""
    if log_file:
        log_file.parent.mkdir(parents=True, exist_ok=True)
    environment = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
    with open(log_file or os.dup(2), "ab") as output:
        return subprocess.call(
            ["setpriv", "--pdeathsig=KILL", *command],
            env=environment | ENVIRONMENT,
            stdout=output,
            stderr=output,
        )


def start_vital(command: list[str], log_file: Path | None = None) -> None:
    """A child whose end is ours too."""
    background(lambda: fatal(f"{command[0]} exited: exit status {run_child(command, log_file)}"))


def start_kubelet(config: Config, arguments: list[str]) -> None:
    def respawn() -> None:
        while True:
            status = run_child(["kubelet", *arguments], config.data / "agent/logs/kubelet.log")
            log("error", f"Kubelet exited: exit status {status}")
            time.sleep(5)

    log("info", f"Running kubelet {' '.join(arguments)}")
    if IS_K3S:
        start_vital(["kubelet", *arguments])
    else:
        background(respawn)


def start_component(config: Config, name: str, arguments: list[str]) -> None:
    """In K3s a part of the process. In RKE2 a static pod, for which a transient unit stands in.

    A pod outlives the service, and is replaced only when its arguments or their files change.
    """
    log("info", f"Running {name} {' '.join(arguments)}")
    if IS_K3S:
        start_vital([name, *arguments])
        return
    unit = f"{NAME}-pod-{name}.service"
    manifest = _manifest(name, arguments)
    path = config.data / f"agent/pod-manifests/{name}.yaml"
    unchanged = path.exists() and path.read_text() == manifest
    if unchanged and subprocess.call(["systemctl", "is-active", "--quiet", unit]) == 0:
        return
    stop_pod(config, name)
    write(path, manifest)
    settings = ["Restart=always", "RestartSec=5", "TimeoutStopSec=2", "SuccessExitStatus=KILL"]
    subprocess.check_call(
        ["systemd-run", "--quiet", "--collect", f"--unit={unit}", f"--description=Pod {name}"]
        + [f"--property={setting}" for setting in settings]
        + ["--property=KillSignal=KILL"] * (name != "etcd")
        + [f"--setenv={key}={value}" for key, value in ENVIRONMENT.items()]
        + ["bash", "-c", POD_LOGGER.replace("$", "$$"), _pod_log(config, name), name, *arguments]
    )


def stop_pod(config: Config, name: str) -> None:
    subprocess.call(["systemctl", "stop", f"{NAME}-pod-{name}.service"], stderr=subprocess.DEVNULL)
    (config.data / f"agent/pod-manifests/{name}.yaml").unlink(missing_ok=True)


def _manifest(name: str, arguments: list[str]) -> str:
    files = [Path(word.partition("=")[2]) for word in arguments if word.endswith(".crt")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file()))
    container = {
        "name": name,
        "image": f"stand-in/{name}:{VERSION.replace('+', '-')}",
        "command": [name],
        "args": arguments,
        "env": [{"name": "FILE_HASH", "value": digest.hexdigest()}],
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "kube-system"},
    }
    return json.dumps(pod | {"spec": {"hostNetwork": True, "containers": [container]}}, indent=1)


def _pod_log(config: Config, name: str) -> str:
    pod = f"{name}-{config.node_name}"
    digest = hashlib.sha256(pod.encode()).hexdigest()
    path = Path(f"/var/log/pods/kube-system_{pod}_{digest[:32]}/{name}/0.log")
    link = Path(f"/var/log/containers/{pod}_kube-system_{name}-{digest}.log")
    for each in (path, link):
        each.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    if not link.is_symlink():
        link.symlink_to(path)
    return str(path)
