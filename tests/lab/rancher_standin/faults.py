"""What Rancher.inject takes: answers that Rancher, or what stands in front of it, really gives."""

from ..https import status
from ..mock import Request, Response

NOT_READY = Response(503, "CAPI not ready yet\n", {"Retry-After": "5"})
BARE_401 = Response(401)
BAD_GATEWAY = Response(502, "<html><body><h1>502 Bad Gateway</h1></body></html>\n")
CONFLICT = status(
    409,
    "Operation cannot be fulfilled on secrets: the object has been modified; please apply your"
    " changes to the latest version and try again",
    "Conflict",
)
GONE = status(410, "too old resource version", "Expired")
WEBHOOK_DOWN = status(
    500,
    'Internal error occurred: failed calling webhook "rancher.cattle.io.secrets": failed to call'
    ' webhook: no endpoints available for service "rancher-webhook"',
    "InternalError",
)

# Not an answer: the request gets none until the fault is cleared, and is then served.
HANG = Response(0)


def drop(_: Request) -> Response:
    """Closes the connection without an answer."""
    raise ConnectionError
