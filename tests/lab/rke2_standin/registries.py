"""registries.yaml, which is read once at each start. Rewrites and wildcards are left out."""

import json
from pathlib import Path

import yaml

from .config import Config
from .program import NAME

REGISTRY = 'plugins."io.containerd.grpc.v1.cri".registry'


def for_containerd(config: Config) -> str:
    """The mirrors, logins and CAs, as tables of containerd's config."""
    path = Path(config.get("private-registry") or f"/etc/rancher/{NAME}/registries.yaml")
    given = (yaml.safe_load(path.read_text()) if path.exists() else None) or {}
    tables = {
        f'mirrors."{name}"': {"endpoint": mirror.get("endpoint") or []}
        for name, mirror in (given.get("mirrors") or {}).items()
    }
    for name, sections in (given.get("configs") or {}).items():
        tables |= {f'configs."{name}".{part}': values for part, values in sections.items()}
    lines = []
    for name, values in tables.items():
        lines.append(f"[{REGISTRY}.{name}]\n")
        lines += [f"{key} = {json.dumps(value)}\n" for key, value in (values or {}).items()]
    return "".join(lines)
