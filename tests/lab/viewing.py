"""Looking at a hub: a plain WebSocket client, and headless Chromium over its DevTools socket."""

import base64
import itertools
import json
import os
import shutil
import socket
import time
from pathlib import Path

from websockets.client import ClientConnection
from websockets.frames import Opcode
from websockets.uri import parse_uri

from .agent_standin import Closed
from .running_hub import RunningHub
from .site import Site
from .waiting import wait_for

KEY_CODES = {
    "Tab": 9,
    "Enter": 13,
    "Escape": 27,
    "End": 35,
    "ArrowUp": 38,
    "ArrowDown": 40,
    "/": 191,
}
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
    """It reaches only the site's address, where it takes any certificate."""

    def __init__(self, site: Site):
        flags = [
            *QUIET_FLAGS,
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {site.address}",
            "--ignore-certificate-errors",
            f"--user-data-dir={site.new_path('profile')}",
            "--remote-debugging-port=0",
        ]
        process = site.spawn(["nice", shutil.which("chromium"), *flags], name="chromium")
        found = process.wait_for_output(r"listening on (ws://127.0.0.1:(\d+)\S+)\n", 60)
        self._socket = JsonSocket(site.connect("127.0.0.1", int(found[2]), 60), found[1])
        site.on_close(self._socket.socket.close)
        self._numbers = itertools.count(1)
        self.tabs: dict[str, Tab] = {}

    def call(self, method: str, params: dict, **session: str) -> dict:
        number = next(self._numbers)
        self._socket.send({"id": number, "method": method, "params": params} | session)
        while (message := self._socket.receive()).get("id") != number:
            if tab := self.tabs.get(message.get("sessionId")):
                tab.note(message.get("method"), message.get("params", {}))
        assert "error" not in message, message
        return message["result"]


class Tab:
    """With storage of its own; a narrow one is a phone's. It notes `requests` and `errors`."""

    def __init__(self, browser: Browser, width: int = 1280, height: int = 760):
        self._browser = browser
        self.width, self.height, self.is_phone = width, height, width < 900
        self.requests: list[str] = []
        self.errors: list[str] = []
        self._context = browser.call("Target.createBrowserContext", {})
        clipboard = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        browser.call("Browser.grantPermissions", clipboard | self._context)
        target = browser.call("Target.createTarget", {"url": "about:blank"} | self._context)
        self._session = browser.call("Target.attachToTarget", {"flatten": True} | target)
        browser.tabs[self._session["sessionId"]] = self
        for domain in ("Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        shape = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": self.is_phone}
        self.call("Emulation.setDeviceMetricsOverride", **shape)
        self.call("Emulation.setTouchEmulationEnabled", enabled=self.is_phone)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        self._browser.call("Target.disposeBrowserContext", self._context)

    def call(self, method: str, **params) -> dict:
        return self._browser.call(method, params, **self._session)

    def note(self, event: str, said: dict) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(said["request"]["url"])
        elif (
            event == "Runtime.exceptionThrown" or said.get("entry", {}).get("source") == "security"
        ):
            self.errors.append(json.dumps(said))

    def open(self, url: str) -> None:
        """Loads it anew, even where only its fragment differs."""
        for each in ("about:blank", url):
            self.call("Page.navigate", url=each)

    def evaluate(self, script: str):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        shown = "e => e.checkVisibility({visibilityProperty: true})"
        return self.evaluate(f"{found}.filter({shown}).map(e => e.innerText)")

    def box(self, selector: str, words: str = "", scroll: bool = False) -> dict:
        """Where the first such element with these words is on the screen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        first = (
            f"{found}.find(e => e.checkVisibility() && e.innerText.includes({json.dumps(words)}))"
        )
        bring = "e.scrollIntoView({block: 'nearest'}); " if scroll else ""
        return self.evaluate(
            f"(e => {{ {bring}return e.getBoundingClientRect().toJSON() }})({first})"
        )

    def middle(self, selector: str, words: str = "") -> dict:
        box = self.box(selector, words, scroll=True)
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def _resting_place(self, selector: str, words: str) -> dict:
        """The page draws a change a few frames after it, which can move what is aimed at."""

        def resting() -> dict:
            place = self.middle(selector, words)
            time.sleep(0.5)
            assert self.middle(selector, words) == place
            return place

        return wait_for(resting, 20, f"{selector} to stay in its place")

    def point_at(self, place: dict) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)

    def touch(self, *path: dict) -> None:
        for number, place in enumerate(path):
            kind = "touchMove" if number else "touchStart"
            self.call("Input.dispatchTouchEvent", type=kind, touchPoints=[place])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def click(self, selector: str, words: str = "") -> None:
        """With a finger on a phone, and otherwise with the mouse."""
        place = self._resting_place(selector, words)
        if self.is_phone:
            self.touch(place)
            return
        self.point_at(place)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def wait_for_texts(self, selector: str, expected: list[str]) -> None:
        def shown() -> bool:
            assert self.texts(selector) == expected, (self.texts(selector), self.errors)
            return True

        wait_for(shown, 20, f"{expected} in {selector}")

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
