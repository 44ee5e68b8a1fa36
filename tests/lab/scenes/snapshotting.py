"""An agent on a lab host, which the hub stand-in asks for snapshots and for a restore's steps."""

import base64
import hashlib
import secrets
import time

from lab import Host, wait_for
from lab.hub_standin import HubStandIn

STATE = "/var/lib/drover"
PIECE = 512 * 1024


def token_hash(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()[:12]


def new_id() -> str:
    return secrets.token_hex(8)


class Snapshotting:
    def __init__(self, host: Host, drover_binary):
        self.host, self.hub = host, HubStandIn(host.lab)
        host.copy_in(drover_binary, "/usr/local/bin/drover")
        host.write("/etc/drover/config.yaml", "version: 1\nserver_kind: hub\n")
        host.write(f"{STATE}/hub.json", self.hub.credential())
        self.start()

    def start(self) -> None:
        self.agent = self.host.spawn(["drover", "run"])
        self.hub.accept()
        self._last_asked = time.monotonic()

    def restart(self) -> None:
        self.agent.kill()
        self.start()

    def _reply(self, method: str, params: dict) -> dict:
        # The stand-in answers pings only while it asks, and an agent hangs up after 30 s without.
        if time.monotonic() - self._last_asked > 25:
            self.hub.drop()
            self.hub.accept()
        reply = self.hub.ask(method, **params)
        self._last_asked = time.monotonic()
        return reply

    def ask(self, method: str, **params) -> dict:
        reply = self._reply(method, params)
        assert "result" in reply, reply
        return reply["result"]

    def refusal(self, method: str, **params) -> dict:
        reply = self._reply(method, params)
        assert "error" in reply, reply
        return reply["error"]

    def begin(self, type: str, id: str, wait_ms: int = 0, **keys) -> dict:
        return self.ask("run-action", id=id, action={"type": type} | keys, wait_ms=wait_ms)

    def finish(self, type: str, id: str = "", **keys) -> dict:
        """The status of an action, once it is over."""
        id = id or new_id()

        def over() -> dict:
            status = self.begin(type, id, 5000, **keys)
            assert status["state"] != "running", status
            return status

        return wait_for(over, 180, f"{type} to be over")

    def do(self, type: str, id: str = "", **keys) -> str:
        """The result of an action that must succeed."""
        status = self.finish(type, id, **keys)
        assert status["state"] == "done", status
        return status.get("result", "")

    def send(self, content: bytes) -> str:
        """Gives the copy's id."""
        copy = new_id()
        for at in range(0, len(content), PIECE):
            data = base64.b64encode(content[at : at + PIECE]).decode()
            self.ask("write-copy", copy=copy, offset=at, data=data)
        return copy

    def fetch(self, copy: str) -> bytes:
        content = b""
        while data := self.ask("read-copy", copy=copy, offset=len(content))["data"]:
            content += base64.b64decode(data)
        return content

    def found(self, pattern: str) -> list[str]:
        """The host's paths that match."""
        return self.host.run(f"ls -d {pattern}", check=False).stdout.split()
