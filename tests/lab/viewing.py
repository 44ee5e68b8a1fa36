"""Looking at a hub: a plain WebSocket client, and headless Chromium over its DevTools socket."""

import base64
import itertools
import json
import os
import shutil
import socket
from pathlib import Path

from websockets.client import ClientConnection
from websockets.frames import Opcode
from websockets.uri import parse_uri

from .agent_standin import Closed
from .running_hub import RunningHub
from .waiting import wait_for

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowDown": 40, "/": 191}
QUIET_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
]


class JsonSocket:
    """A refusal raises Closed with the status, and a close with its reason."""

    def __init__(self, connected: socket.socket, uri: str, **options):
        self.socket = connected
        self._wire = ClientConnection(parse_uri(uri), max_size=None, **options)
        self._events: list = []
        self._wire.send_request(self._wire.connect())
        if (status := self._next().status_code) != 101:
            raise Closed(status)

    def send(self, message: dict) -> None:
        self._wire.send_text(json.dumps(message).encode())
        self._flush()

    def receive(self) -> dict:
        while (frame := self._next()).opcode is not Opcode.TEXT:
            if frame.opcode is Opcode.CLOSE:
                raise Closed(frame.data[2:].decode())
        return json.loads(frame.data)

    def _flush(self) -> None:
        self.socket.sendall(b"".join(self._wire.data_to_send()))

    def _next(self):
        while not self._events:
            self._flush()
            if not (data := self.socket.recv(1 << 16)):
                raise Closed("the connection ended")
            self._wire.receive_data(data)
            self._events += self._wire.events_received()
        return self._events.pop(0)


def watch(hub: RunningHub, token: str, origin: str | None = None) -> JsonSocket:
    """The live view, asked for as a browser does."""
    address = hub.site.address
    secure = hub.context().wrap_socket(hub.site.connect(address, hub.port), server_hostname=address)
    hub.site.on_close(secure.close)
    offered = ["drover.view.v1", f"bearer.{token}"] if token else ["drover.view.v1"]
    uri = f"wss://{address}:{hub.port}/v1/watch"
    return JsonSocket(secure, uri, subprotocols=offered, origin=origin)


def why_no_browser() -> str | None:
    return None if shutil.which("chromium") else "chromium is missing; run scripts/setup lab"


class Browser:
    """It trusts that hub's key, and resolves no name. `requests` and `errors` are the page's."""

    def __init__(self, hub: RunningHub, key_pin: str, size: tuple[int, int] = (1360, 760)):
        site = hub.site
        flags = [
            *QUIET_FLAGS,
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {site.address}",
            f"--ignore-certificate-errors-spki-list={key_pin}",
            f"--user-data-dir={site.new_path('profile')}",
            "--remote-debugging-port=0",
        ]
        process = site.spawn([shutil.which("chromium"), *flags], name="chromium")
        found = process.wait_for_output(r"listening on (ws://127.0.0.1:(\d+)\S+)\n")
        self._socket = JsonSocket(site.connect("127.0.0.1", int(found[2]), 60), found[1])
        site.on_close(self._socket.socket.close)
        self._numbers = itertools.count(1)
        self._session: dict = {}
        self.requests: list[str] = []
        self.errors: list[str] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        shape = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **shape)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method: str, **params) -> dict:
        number = next(self._numbers)
        self._socket.send({"id": number, "method": method, "params": params} | self._session)
        while (message := self._socket.receive()).get("id") != number:
            kind, said = message.get("method"), message.get("params", {})
            if kind == "Network.requestWillBeSent":
                self.requests.append(said["request"]["url"])
            elif (
                kind == "Runtime.exceptionThrown"
                or said.get("entry", {}).get("source") == "security"
            ):
                self.errors.append(json.dumps(said))
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script: str):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")

    def wait_for_text(self, selector: str, words: str, timeout: float = 20) -> None:
        def shown() -> bool:
            texts = self.texts(selector)
            assert any(words in text for text in texts), (texts, self.errors)
            return True

        wait_for(shown, timeout, f"{words!r} in {selector}")

    def press(self, key: str) -> None:
        pressed = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        typed = {"Enter": "\r", "/": "/"}.get(key, "")
        self.call("Input.dispatchKeyEvent", type="keyDown", text=typed, **pressed)
        self.call("Input.dispatchKeyEvent", type="keyUp", **pressed)

    def prefer(self, scheme: str) -> None:
        wish = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[wish])

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
