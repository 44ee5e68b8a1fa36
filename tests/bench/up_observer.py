"""On a lab host: prints when its components all answered and its Node was Ready.

It asks them itself, so that the time owes nothing to drover.
"""

import contextlib
import json
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

AGENT = "/var/lib/rancher/rke2/agent"
KUBELET = "http://127.0.0.1:10248/healthz"
CONTROL_PLANE = [
    "http://127.0.0.1:2381/health",
    "https://127.0.0.1:6443/readyz",
    "https://127.0.0.1:10257/healthz",
    "https://127.0.0.1:10259/healthz",
]


def first_passes(url: str) -> float:
    while True:
        with contextlib.suppress(OSError):
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            tls.load_cert_chain(f"{AGENT}/client-kubelet.crt", f"{AGENT}/client-kubelet.key")
            body = urlopen(url, timeout=5, context=tls).read()
            if "/nodes/" not in url or is_ready(json.loads(body)):
                return time.time()
        time.sleep(0.05)


def is_ready(node: dict) -> bool:
    conditions = node["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


if __name__ == "__main__":
    urls = [KUBELET, f"https://127.0.0.1:6443/api/v1/nodes/{socket.gethostname()}"]
    urls += CONTROL_PLANE if sys.argv[1] != "worker" else []
    with ThreadPoolExecutor(len(urls)) as pool:
        print(max(pool.map(first_passes, urls)))
