"""What the tests of packages, upgrades and the air gap share."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import Host
from .mock import MockServer, Request, Response
from .process import run
from .rancher_standin.machine import Machine
from .releases import ARCH
from .waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]
AGENT = f"drover-linux-{ARCH}"
RANCHER_UNIT = "rancher-system-agent.service"
FILES_URL = "https://files.lab.test:8444"
KEY = "packages@lab.test"


class Packager:
    """Runs scripts/package on ready-made binaries, with a signing key of its own."""

    def __init__(self, folder: Path, binaries: Path, *, portable: bool):
        self.folder = folder
        self.flags = ["--binaries", binaries, "--arch", ARCH] + ["--unportable"] * (not portable)
        self.env = {"GNUPGHOME": str(folder / "gpg")}
        (folder / "gpg").mkdir(mode=0o700)
        make_key = f"gpg --batch --passphrase '' --quick-generate-key {KEY} rsa2048 sign never"
        run(make_key, env=self.env)

    def dist(self, release: int = 1) -> Path:
        output = self.folder / f"dist-{release}"
        if not output.exists():
            self.run("--release", str(release), "--sign", KEY, "--output", output)
        return output

    def run(self, *flags, **options):
        words = [ROOT / "scripts/package", *self.flags, "--base-url", FILES_URL, *flags]
        return run(words, env=self.env, timeout=300, **options)

    def close(self) -> None:
        run(["gpgconf", "--kill", "gpg-agent"], env=self.env)


def share(lab, folder: Path) -> str:
    """Puts a copy where hosts see it, and gives that path."""
    shutil.copytree(folder, lab.shared / folder.name, dirs_exist_ok=True)
    return f"/mnt/lab/{folder.name}"


def serve_folder(site, folder: Path, **options) -> MockServer:
    """A plain static web server. A route that a test adds comes before the files."""

    def file(request: Request) -> Response:
        path = folder / request.path.lstrip("/")
        return Response(200, path.read_bytes()) if path.is_file() else Response(404)

    return MockServer(site, {"*": file}, service="files", **options)


def lend_program(host: Host, name: str, *data: str) -> None:
    """Copies one of this machine's programs in, with the libraries that the host lacks."""
    program = shutil.which(name)
    libraries = re.findall(r"=> (/\S+)", run(["ldd", program]).stdout)
    paths = [program, *data, *(os.path.join("/usr", path.lstrip("/")) for path in libraries)]
    archive = run(["tar", "--dereference", "--ignore-failed-read", "-c", *paths], text=False)
    host.run("tar -xC / --skip-old-files", input=archive.stdout)


def traces(host: Host) -> list[str]:
    """Every path on the host that has drover in its name."""
    find = "find /etc /usr /opt /var /run /tmp -xdev -name '*drover*' -prune"
    return host.run(find).stdout.split()


def running_binary(host: Host, unit: str) -> str:
    """The path of the service's program, which ends in " (deleted)" once that was replaced."""
    return host.run(["readlink", f"/proc/{host.unit(unit)['MainPID']}/exe"]).stdout.strip()


# An instruction that lasts until the test ends it, and leaves a line as it starts and as it ends.
GATE = (
    "echo began >>/run/gate.log; until [ -e /run/gate ]; do sleep 0.1; done; "
    "echo ended >>/run/gate.log"
)


@contextmanager
def at_the_gate(host: Host) -> Iterator[None]:
    """Waits until GATE runs. After the block it ends, and must have run whole and once."""
    wait_for(lambda: host.exists("/run/gate.log"), 60, "the instruction to begin")
    yield
    host.write("/run/gate", "")
    wait_for(lambda: "ended" in host.read("/run/gate.log"), 30, "the instruction to end")
    assert host.read("/run/gate.log").split() == ["began", "ended"]


def deliver_gate(machine: Machine) -> None:
    machine.deliver({"instructions": [{"name": "gate", "command": "sh", "args": ["-c", GATE]}]})


def wait_for_restart(host: Host, unit: str, invocation: str) -> None:
    def restarted() -> bool:
        now = host.unit(unit)
        return now["InvocationID"] != invocation and now["ActiveState"] == "active"

    wait_for(restarted, 60, f"{unit} to restart")
