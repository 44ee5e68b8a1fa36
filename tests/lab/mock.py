"""An HTTP server whose answers a test decides."""

import contextlib
import json
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    client: str
    certificate: dict | None = None

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Response:
    """A dict is sent as JSON. An iterator is streamed: chunked, unless Content-Length is set.

    Raising ConnectionError in a handler or an iterator drops the connection.
    """

    status: int = 200
    body: bytes | str | dict | Iterable[bytes] = b""
    headers: dict[str, str] = field(default_factory=dict)


Handler = Callable[[Request], Response]


class Server(ThreadingHTTPServer):
    """Serves on a listening socket, in threads, until `close`."""

    def __init__(self, listener: socket.socket, handler: Handler, tls: ssl.SSLContext | None):
        super().__init__(listener.getsockname()[:2], _Exchange, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.handler = handler
        self.tls = tls
        self.closed = threading.Event()
        self._connections: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        self.drop_connections()

    def drop_connections(self) -> None:
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self.closed.is_set():
            with contextlib.suppress(OSError):
                self.process_request(*self.socket.accept())

    def finish_request(self, request, client_address) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # TLS takes the socket over; a copy can still shut the connection down from outside.
        with request.dup() as copy:
            self._connections.add(copy)
            try:
                with self.tls.wrap_socket(request, True) if self.tls else request as stream:
                    super().finish_request(stream, client_address)
            finally:
                self._connections.discard(copy)

    def handle_error(self, request, client_address) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[0])
        if self.server.tls:
            request.certificate = self.connection.getpeercert()
        response = self.server.handler(request)
        body, headers = response.body, dict(response.headers)
        if isinstance(body, dict):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, str):
            body = body.encode()
        if isinstance(body, bytes):
            headers.setdefault("Content-Length", str(len(body)))
            body = [body]
        if "Content-Length" not in headers:
            headers["Transfer-Encoding"] = "chunked"
            body = _chunked(body)
        self.send_response_only(response.status)
        for name, value in ({"Date": self.date_time_string()} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body if self.command != "HEAD" else ():
            self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_) -> None:
        pass


def _chunked(pieces: Iterable[bytes]) -> Iterable[bytes]:
    for piece in pieces:
        if piece:
            yield b"%x\r\n%s\r\n" % (len(piece), piece)
    yield b"0\r\n\r\n"


class MockServer(Server):
    """On a Site or a Lab. `routes` maps a path, or "*", to a Response or a Handler."""

    def __init__(
        self,
        site,
        routes: dict[str, Response | Handler] | None = None,
        *,
        certificate=None,
        client_ca=None,
        port: int = 0,
        address: str | None = None,
        service: str = "mock",
    ):
        self.routes = dict(routes or {})
        self.requests: list[Request] = []
        listener = site.listen(port, address)
        self.port = listener.getsockname()[1]
        name = address or site.name_for(service)
        name = f"[{name}]" if ":" in name else name
        self.url = f"{'https' if certificate else 'http'}://{name}:{self.port}"
        tls = certificate and certificate.server_context()
        if client_ca:
            tls.verify_mode = ssl.CERT_OPTIONAL
            tls.load_verify_locations(cadata=client_ca.pem)
        super().__init__(listener, self._route, tls)
        site.on_close(self.close)

    def _route(self, request: Request) -> Response:
        self.requests.append(request)
        fallback = self.routes.get("*", Response(404, "404 page not found\n"))
        route = self.routes.get(request.path, fallback)
        return route(request) if callable(route) else route
