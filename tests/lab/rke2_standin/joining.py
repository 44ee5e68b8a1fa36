"""Tokens, and the first contact with a supervisor."""

import base64
import hashlib
import socket
import ssl
from urllib.parse import urlsplit

from ..certs import trusting
from ..https import Client, Refused
from .program import fatal, go_wording


def parse_token(token: str) -> tuple[str, str]:
    """The CA hash, which may be empty, and the password."""
    if not token.startswith("K10"):
        return "", token
    ca_hash, _, credentials = token[3:].partition("::")
    password = credentials.partition(":")[2]
    if len(ca_hash) not in (0, 64):
        fatal("Error: invalid token CA hash length")
    if not password:
        fatal("Error: invalid token format")
    return ca_hash, password


def connect(url: str, user: str, token: str) -> Client:
    """A client that trusts the server's CA, once that has matched the token."""
    wanted, password = parse_token(token)
    try:
        ca = Client(url, ssl._create_unverified_context(), timeout=10).fetch("/cacerts")
    except OSError as error:
        raise OSError(f"failed to get CA certs: {_explain(url, error)}") from error
    found = hashlib.sha256(ca).hexdigest()
    if wanted not in ("", found):
        problem = "token CA hash does not match the Cluster CA certificate hash"
        raise OSError(f"{problem}: {found} != {wanted}")
    try:
        tls = trusting(ca.decode())
    except (ValueError, TypeError, ssl.SSLError) as error:
        raise OSError("CA cert validation failed: data does not contain any valid certs") from error
    tls.check_hostname = False
    basic = base64.b64encode(f"{user}:{password}".encode()).decode()
    return Client(url, tls, {"Authorization": f"Basic {basic}"})


def _explain(url: str, error: OSError) -> str:
    place = urlsplit(url)
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, socket.gaierror):
        reason = f"dial tcp: lookup {place.hostname}: no such host"
    elif isinstance(error, TimeoutError):
        reason = "context deadline exceeded (Client.Timeout exceeded while awaiting headers)"
    elif isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
        reason = "EOF"
    else:
        reason = f"dial tcp {place.netloc}: connect: {go_wording(error)}"
    return f'Get "{url}/cacerts": {reason}'
