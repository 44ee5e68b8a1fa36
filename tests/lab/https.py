"""The small HTTPS client of the stand-ins."""

import http.client
import json
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from .mock import Request, Response

HOP_HEADERS = {"connection", "host", "transfer-encoding", "date"}


class Refused(OSError):
    """An answer other than success. Its text is the server's message, where it sent one."""

    def __init__(self, url: str, status: int, body: bytes):
        self.status = status
        try:
            message = json.loads(body)["message"]
        except (ValueError, KeyError, TypeError):
            message = f"{url}: {status} {http.client.responses.get(status, '')}"
        super().__init__(message)


@dataclass
class Client:
    url: str
    tls: ssl.SSLContext
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float | None = 30

    def open(self, method: str, path: str, body=None, headers=None) -> http.client.HTTPResponse:
        place = urlsplit(self.url).netloc
        connection = http.client.HTTPSConnection(place, timeout=self.timeout, context=self.tls)
        headers = self.headers | (headers or {}) | {"Connection": "close"}
        try:
            connection.request(method, path, body, headers)
            return connection.getresponse()
        except http.client.HTTPException as error:
            raise ConnectionError(f"{self.url}{path}: {error!r}") from error

    def fetch(self, path: str, method: str = "GET", body=None, headers=None) -> bytes:
        with self.open(method, path, body, headers) as answer:
            content = b"".join(pieces(answer))
        if answer.status >= 300:
            raise Refused(self.url + path, answer.status, content)
        return content

    def json(self, path: str, method: str = "GET", body: dict | None = None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        sent = None if body is None else json.dumps(body)
        return json.loads(self.fetch(path, method, sent, {"Content-Type": kind}))

    def forward(self, request: Request, extra: dict[str, str] | None = None) -> Response:
        """Passes a request on, and streams the answer back as it comes."""
        headers = _end_to_end(request.headers) | (extra or {})
        answer = self.open(request.method, request.target, request.body or None, headers)
        return Response(answer.status, pieces(answer), _end_to_end(answer.headers))


def pieces(answer: http.client.HTTPResponse) -> Iterator[bytes]:
    try:
        with answer:
            while piece := answer.read1(65536):
                yield piece
    except http.client.HTTPException as error:
        raise ConnectionError(repr(error)) from error


def status(code: int, message: str, reason: str = "") -> Response:
    """A failure in the form that Kubernetes gives it."""
    head = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return Response(code, head | {"message": message, "reason": reason, "code": code})


def kubeconfig(server: str, cluster: dict, user: dict) -> dict:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "default", "user": user}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "current-context": "default",
    }


def _end_to_end(headers) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in HOP_HEADERS}


def lines(answer: http.client.HTTPResponse) -> Iterator[bytes]:
    """The events of a watch."""
    rest = b""
    for piece in pieces(answer):
        *whole, rest = (rest + piece).split(b"\n")
        yield from whole
