"""The local load balancer, through which a node reaches the servers."""

import contextlib
import json
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from .program import background, fatal, go_wording, log, retry, write


def listen(address: str, port: int) -> socket.socket:
    """An empty address means all of them."""
    family = socket.AF_INET if address else socket.AF_INET6
    try:
        return socket.create_server((address, port), family=family, dualstack_ipv6=not address)
    except OSError as error:
        reason = go_wording(error).partition(" (")[0]
        fatal(f"Error: listen tcp {address}:{port}: bind: {reason}")


def keep_current(refresh: Callable[[], None], complaint: str) -> None:
    """Calls a function that updates balancers, from now on."""

    def follow() -> None:
        while True:
            retry(refresh, complaint)
            time.sleep(3)

    background(follow)


class Balancer:
    """Uses the first server that accepts. Those it has learned of are kept in `state`, for as long
    as the default stays the same. One that is no longer listed loses its connections. If that is
    the default, it remains as the last resort."""

    def __init__(self, state: Path, port: int, default: str = ""):
        self._state = state
        self._default = default
        self._last_good = ""
        self._connections: dict[socket.socket, str] = {}
        saved = json.loads(state.read_text()) if state.exists() else {}
        same = saved.get("ServerURL") == f"https://{default}"
        self.servers = saved["ServerAddresses"] if same else []
        listener = listen("127.0.0.1", port)
        known = f"[{' '.join(self.servers)}] [default: {default}]"
        log("info", f"Running load balancer {state.stem} 127.0.0.1:{port} -> {known}")
        background(self._accept, listener)

    def update(self, servers: list[str]) -> None:
        if servers and servers != self.servers:
            removed = set(self.servers) - set(servers)
            self.servers = servers
            if self._last_good in removed:
                self._last_good = ""
            for connection, server in list(self._connections.items()):
                if server in removed:
                    with contextlib.suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)
            saved = {"ServerURL": f"https://{self._default}", "ServerAddresses": servers}
            write(self._state, json.dumps(saved))
            known = f"[{' '.join(servers)}]"
            log("info", f"Updated load balancer {self._state.stem} server addresses -> {known}")

    def _accept(self, listener: socket.socket) -> None:
        while True:
            background(self._serve, listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client:
            server = self._dial()
            if not server:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            with server:
                background(_copy, server, client)
                _copy(client, server)
                del self._connections[server]

    def _dial(self) -> socket.socket | None:
        known = filter(None, [*self.servers, self._default])
        for server in sorted(known, key=lambda server: server != self._last_good):
            place = urlsplit(f"//{server}")
            with contextlib.suppress(OSError):
                connection = socket.create_connection((place.hostname, place.port or 443), 3)
                connection.settimeout(None)
                # Gives up on a server that lost power, so that the client dials again.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 5000)
                self._last_good = self._connections[connection] = server
                return connection
        return None


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
