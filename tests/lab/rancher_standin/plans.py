"""Plans of the shape that Rancher's planner makes."""

import base64
import hashlib
import json

from ..images import installer_name
from ..releases import Release
from .machine import MACHINE_LABEL, Machine

SERVER_TOKEN = "lab-server-token-6f1c09"
AGENT_TOKEN = "lab-agent-token-b27e44"
SELF_SIGNED = {"kube-controller-manager": 10257, "kube-scheduler": 10259}


def plan_file(path: str, content: str | bytes, **fields) -> dict:
    """An entry of a plan's `files`."""
    raw = content.encode() if isinstance(content, str) else content
    return {"path": path, "content": base64.b64encode(raw).decode(), **fields}


def node_plan(
    machine: Machine,
    release: Release,
    *,
    join: str = "",
    config: dict | None = None,
    registries: dict | None = None,
    image: str = "",
    cni: str = "calico",
) -> dict:
    """Installs and starts a node. `join` is a server's address; without it, this is the first.

    `config` is laid over the generated settings. `registries` becomes registries.yaml.
    """
    program = release.program
    settings = _role_settings(machine, program, cni) | _enrolled_settings(machine, program)
    if join:
        settings["server"] = f"https://{join}:{6443 if program == 'k3s' else 9345}"
    elif program == "k3s":
        settings["cluster-init"] = True
    files = []
    if registries:
        settings["private-registry"] = f"/etc/rancher/{program}/registries.yaml"
        files.append(plan_file(settings["private-registry"], json.dumps(registries)))
    settings |= config or {}
    path = f"/etc/rancher/{program}/config.yaml.d/50-rancher.yaml"
    files.append(plan_file(path, json.dumps(settings, indent=2, sort_keys=True)))

    stamp = hashlib.sha256(json.dumps([files, release.version]).encode()).hexdigest()
    env = [f"RESTART_STAMP={stamp}", f"DRAIN_HASH={stamp[::-1]}"]
    env += [f"{program.upper()}_DATA_DIR=/var/lib/rancher/{program}"]
    if machine.roles == {"worker"}:
        env += [f"INSTALL_{program.upper()}_EXEC=agent"]
    install = {"name": "install", "image": image or installer_name(release), "env": env}
    install |= {"command": "sh", "args": ["-c", "run.sh"]}
    plan = {"files": files, "instructions": [install], "probes": _probes(machine, program, cni)}
    if not join and "control-plane" not in machine.roles:
        plan["periodicInstructions"] = [_capture_address(program)]
    return plan


def _tls(program: str) -> str:
    return f"/var/lib/rancher/{program}/server/tls"


def _role_settings(machine: Machine, program: str, cni: str) -> dict:
    if machine.roles == {"worker"}:
        return {"token": AGENT_TOKEN}
    settings = {"token": SERVER_TOKEN, "agent-token": AGENT_TOKEN}
    if program == "rke2":
        settings["cni"] = cni
    if "etcd" not in machine.roles:
        settings["disable-etcd"] = True
    if "control-plane" not in machine.roles:
        parts = ("apiserver", "controller-manager", "scheduler")
        return settings | {f"disable-{part}": True for part in parts}
    for name, port in SELF_SIGNED.items():
        folder = f"{_tls(program)}/{name}"
        settings[f"{name}-arg"] = [f"cert-dir={folder}", f"secure-port={port}"]
        if program == "rke2":
            settings[f"{name}-extra-mount"] = [f"{folder}:{folder}"]
    return settings


def _enrolled_settings(machine: Machine, program: str) -> dict:
    def sent(name: str) -> list[str]:
        return [item for item in machine.headers.get(f"x-cattle-{name}", "").split(",") if item]

    taints = sent("taints")
    if "worker" not in machine.roles:
        if "control-plane" in machine.roles:
            taints.append("node-role.kubernetes.io/control-plane:NoSchedule")
        if "etcd" in machine.roles and (program == "rke2" or machine.roles == {"etcd"}):
            taints.append("node-role.kubernetes.io/etcd:NoExecute")
    settings = {
        "node-label": [*sent("labels"), f"{MACHINE_LABEL}={machine.uid}"],
        "node-taint": taints,
        "node-name": "".join(sent("node-name")),
        "node-ip": sent("internal-address"),
        "node-external-ip": sent("address"),
    }
    return {key: value for key, value in settings.items() if value}


def _probes(machine: Machine, program: str, cni: str) -> dict:
    tls, etcd_only = _tls(program), machine.roles == {"etcd"}
    requests = {}
    if program == "rke2" or not etcd_only:
        requests["kubelet"] = {"url": "http://127.0.0.1:10248/healthz"}
    if program == "rke2" and "etcd" in machine.roles:
        requests["etcd"] = {"url": "http://127.0.0.1:2381/health"}
    if program == "rke2" and cni == "calico" and not etcd_only:
        requests["calico"] = {"url": "http://127.0.0.1:9099/liveness"}
    if "control-plane" in machine.roles:
        requests["kube-apiserver"] = {
            "url": "https://127.0.0.1:6443/readyz",
            "caCert": f"{tls}/server-ca.crt",
            "clientCert": f"{tls}/client-kube-apiserver.crt",
            "clientKey": f"{tls}/client-kube-apiserver.key",
        }
        for name, port in SELF_SIGNED.items():
            url = f"https://127.0.0.1:{port}/healthz"
            requests[name] = {"url": url, "caCert": f"{tls}/{name}/{name}.crt"}
    timing = {"initialDelaySeconds": 1, "timeoutSeconds": 5}
    timing |= {"successThreshold": 1, "failureThreshold": 2}
    return {name: timing | {"httpGet": request} for name, request in requests.items()}


def _capture_address(program: str) -> dict:
    """How Rancher learns the address of a first node that has no API server."""
    url = f"https://localhost:{6443 if program == 'k3s' else 9345}/db/info"
    script = f"curl -fsS --cacert {_tls(program)}/server-ca.crt {url}"
    return {
        "name": "capture-address",
        "command": "sh",
        "args": ["-c", script],
        "periodSeconds": 600,
    }
