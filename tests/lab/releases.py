"""Folders of release files: the stand-in's, or real ones where the environment names them."""

import gzip
import hashlib
import io
import json
import os
import platform
import random
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from . import cache
from .host import Host

RKE2_VERSION = f"v{cache.KUBERNETES_VERSION}+rke2r1"
K3S_VERSION = f"v{cache.KUBERNETES_VERSION}+k3s1"
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]

HERE = Path(__file__).parent
FILES = HERE / "rke2_standin/files"
PROGRAM_SOURCES = [
    *(HERE / name for name in ("certs.py", "https.py", "mock.py")),
    *sorted(HERE.glob("rke2_standin/*.py")),
]


@dataclass(frozen=True)
class Release:
    program: str
    version: str
    folder: Path

    @property
    def artifact(self) -> Path:
        """RKE2's tarball, or the K3s binary."""
        k3s = "k3s" if ARCH == "amd64" else f"k3s-{ARCH}"
        return self.folder / (k3s if self.program == "k3s" else f"rke2.linux-{ARCH}.tar.gz")

    @property
    def checksums(self) -> Path:
        return self.folder / f"sha256sum-{ARCH}.txt"

    def unit(self, kind: str) -> str:
        """The service of a "server" or an "agent"."""
        return _unit(self.program, kind)

    def installer_files(self) -> dict[str, bytes]:
        """The content of the stand-in for Rancher's installer image."""
        files = {
            f"{name}.sh": (FILES / f"{name}-{self.program}.sh").read_bytes()
            for name in ("run", "installer")
        }
        if self.program == "rke2":
            return files | {p.name: p.read_bytes() for p in (self.artifact, self.checksums)}
        return files | {"k3s": self.artifact.read_bytes()} | _scripts("k3s") | _units("k3s")

    def install(self, host: Host, kind: str, config: dict, *, start: bool = True) -> None:
        """Installs by hand, without drover, and queues the start of a "server" or an "agent"."""
        folder, prefix = "/var/tmp/release", f"INSTALL_{self.program.upper()}"
        host.write(f"/etc/rancher/{self.program}/config.yaml", yaml.safe_dump(config), 0o600)
        host.run(f"mkdir -p {folder} && tar -xC {folder}", input=tar(self.installer_files()))
        settings = {f"{prefix}_EXEC": kind, f"{prefix}_SKIP_START": "true"}
        settings["CATTLE_AGENT_EXECUTION_PWD"] = folder
        host.run(f"PATH=$PATH:{folder} run.sh && rm -r {folder}", env=settings)
        if start:
            host.run(["systemctl", "start", "--no-block", self.unit(kind)])


def release(version: str = RKE2_VERSION, *, padding: int = 0) -> Release:
    """For an RKE2 or a K3s version. `padding` adds bytes, for a download that takes a while."""
    program = "k3s" if "k3s" in version else "rke2"
    if real := os.environ.get(f"DROVER_LAB_{program.upper()}_RELEASE"):
        return Release(program, version, Path(real).resolve())

    def build(folder: Path) -> None:
        made = Release(program, version, folder)
        content = _program(program, version, random.Random(0).randbytes(padding))
        if program == "rke2":
            content = gzip.compress(tar(_rke2_tree(content)), compresslevel=1, mtime=0)
        made.artifact.write_bytes(content)
        made.checksums.write_text(f"{hashlib.sha256(content).hexdigest()}  {made.artifact.name}\n")

    inputs = [version, str(padding), Path(__file__), *PROGRAM_SOURCES, *sorted(FILES.iterdir())]
    return Release(program, version, cache.cached(f"{program}-standin", inputs, build))


def tar(files: dict[str, bytes]) -> bytes:
    """Files that start with #! or are ELF programs become executable."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for folder in sorted({str(p) for name in files for p in Path(name).parents} - {"."}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()


def _program(program: str, version: str, padding: bytes) -> bytes:
    """The stand-in as one executable file: a Python zip application."""
    members = {f"lab/{path.relative_to(HERE)}": path.read_bytes() for path in PROGRAM_SOURCES}
    members["lab/__init__.py"] = b""
    members["lab/rke2_standin/release.json"] = json.dumps([program, version])
    members["__main__.py"] = "from lab.rke2_standin.main import main\nmain()\n"
    members["padding"] = padding
    output = io.BytesIO()
    output.write(b"#!/usr/bin/python3 -I\n")
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return output.getvalue()


def _rke2_tree(program: bytes) -> dict[str, bytes]:
    environments = {f"rke2-{kind}.env": b"HOME=/root\n" for kind in ("server", "agent")}
    sysctls = (
        b"vm.panic_on_oom=0\nvm.overcommit_memory=1\nkernel.panic=10\nkernel.panic_on_oops=1\n"
    )
    folders = {
        "bin": {"rke2": program} | _scripts("rke2"),
        "lib/systemd/system": _units("rke2") | environments,
        "share/rke2": {"rke2-cis-sysctl.conf": sysctls, "LICENSE.txt": b"A stand-in, not RKE2.\n"},
    }
    return {f"{at}/{name}": data for at, files in folders.items() for name, data in files.items()}


def _scripts(program: str) -> dict[str, bytes]:
    names = ("killall.sh", "uninstall.sh")
    return {f"{program}-{name}": _fill(name, PROGRAM=program) for name in names}


def _units(program: str) -> dict[str, bytes]:
    env_file = {
        "rke2": "/usr/local/lib/systemd/system/%N.env",
        "k3s": "/etc/systemd/system/%n.env",
    }[program]
    return {
        f"{_unit(program, kind)}.service": _fill(
            "unit.service",
            PROGRAM=program,
            TYPE=kind,
            OTHER=_unit(program, other),
            ENV_FILE=env_file,
        )
        for kind, other in (("server", "agent"), ("agent", "server"))
    }


def _unit(program: str, kind: str) -> str:
    return "k3s" if (program, kind) == ("k3s", "server") else f"{program}-{kind}"


def _fill(template: str, **values: str) -> bytes:
    text = (FILES / template).read_text()
    for name, value in values.items():
        text = text.replace(f"@{name}@", value)
    return text.encode()
