"""`drover apply` of a plan with one image, in a folder of its own, and servers to pull from."""

import base64
import json
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from .cache import tool
from .images import Registry
from .mock import MockServer, Request, Response
from .site import Site

# A registry that refuses connections. An image's own registry is always tried last.
NOWHERE = "127.0.0.1:1"


class Puller:
    """Tarballs go into `images`, and Docker's logins into `docker_config`."""

    def __init__(self, site: Site, drover: Path):
        self._site, self._drover = site, drover
        self.dir = site.new_path("puller")
        self.images = self.dir / "images"
        self.images.mkdir(parents=True)
        self.registries = self.dir / "registries.yaml"
        self.docker_config = self.dir / "config.json"
        self.configure()
        stock = self.dir / "stock.yaml"
        stock.touch(0o600)
        settings = {
            "workDirectory": str(self.dir / "work"),
            "localEnabled": True,
            "localPlanDirectory": str(self.dir / "plans"),
            "imagesDirectory": str(self.images),
            "agentRegistriesFile": str(self.registries),
        }
        stock.write_text(json.dumps(settings))
        self.env = {
            "CATTLE_AGENT_CONFIG": str(stock),
            "DOCKER_CONFIG": str(self.dir),
            "REGISTRY_AUTH_FILE": "",
            "XDG_RUNTIME_DIR": "",
            "DROVER_CONFIG_DIR": str(self.dir / "etc"),
            "DROVER_STATE_DIR": str(self.dir / "state"),
            "DROVER_RUN_DIR": str(self.dir / "run"),
        }

    def configure(self, **sections) -> None:
        """Writes registries.yaml as Rancher does: one line of JSON."""
        self.registries.write_text(json.dumps({"mirrors": None, "configs": None} | sections))

    def command(self, image: str, script: str) -> list:
        """Runs `script` with sh, among the image's files."""
        plan = self._site.new_path("plan.json")
        step = {"name": "install", "image": image, "command": "sh", "args": ["-c", script]}
        plan.write_text(json.dumps({"instructions": [step]}))
        return [self._drover, "apply", "--json", plan]

    def apply(self, image: str, script: str, check: bool = True) -> subprocess.CompletedProcess:
        return self._site.run(self.command(image, script), env=self.env, check=check)

    def pull(self, image: str) -> dict[str, bytes]:
        """The files that the instruction finds."""
        copy = self._site.new_path("unpacked")
        self.apply(image, f"cp -a . {copy}")
        files = (path for path in copy.rglob("*") if path.is_file())
        return {str(path.relative_to(copy)): path.read_bytes() for path in files}

    def fail(self, image: str, *secrets: str) -> tuple[str, str]:
        """The code and message of a pull that must fail, run nothing, and show no secret."""
        ran = self._site.new_path("ran")
        result = self.apply(image, f"touch {ran}", check=False)
        shown = result.stdout + result.stderr
        assert result.returncode == 1 and not ran.exists(), shown
        assert not [secret for secret in secrets if secret in shown], shown
        error = json.loads(result.stdout.splitlines()[-1])["error"]
        return error["code"], error["message"]


def serve_again(site: Site, registry: Registry, **settings: str) -> str:
    """The host of a second docker-registry on the same storage, with REGISTRY_* settings."""
    port = site.free_port()
    env = {f"REGISTRY_{name.upper()}": value for name, value in settings.items()}
    env["REGISTRY_HTTP_ADDR"] = f"{site.address}:{port}"
    server = site.spawn([tool("docker-registry"), "serve", registry.dir / "config.yaml"], env=env)
    server.wait_until(lambda: site.accepts(port), 60, "the registry to listen")
    return f"{site.name_for('registry')}:{port}"


def basic(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


class TokenServer(MockServer):
    """Signs tokens for the docker-registry at `host`. Anyone may pull "public/*"."""

    IDENTITY_TOKEN = "identity/secret+1"

    def __init__(self, site: Site, registry: Registry):
        super().__init__(site, {"/token": self._issue})
        self._signer = site.ca.issue("tokens.test")
        authority, _ = site.ca.save(site.new_path("token-ca"))
        self.host = serve_again(
            site,
            registry,
            auth_token_realm=f"{self.url}/token?kept=1",
            auth_token_service="lab registry",
            auth_token_issuer="lab",
            auth_token_rootcertbundle=str(authority),
        )

    def _issue(self, request: Request) -> Response:
        fields = request.query | dict(parse_qsl(request.body.decode()))
        login = request.headers.get("Authorization") or fields.get("refresh_token")
        valid = (f"Basic {basic(Registry.USER, Registry.PASSWORD)}", self.IDENTITY_TOKEN)
        if login and login not in valid:
            return Response(401, f"{login} is not known here")
        kind, name, actions = fields["scope"].split(":")
        access = [{"type": kind, "name": name, "actions": [actions]}]
        now = int(time.time())
        claims = {"iss": "lab", "aud": fields["service"], "nbf": now - 60, "exp": now + 600}
        claims["access"] = access if login or name.startswith("public/") else []
        key = "access_token" if request.method == "POST" else "token"
        return Response(200, {key: self._sign(claims)})

    def _sign(self, claims: dict) -> str:
        certificate = x509.load_pem_x509_certificate(self._signer.pem.encode())
        chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
        header = {"typ": "JWT", "alg": "ES256", "x5c": chain}
        signed = b".".join(_base64url(json.dumps(part).encode()) for part in (header, claims))
        key = serialization.load_pem_private_key(self._signer.key.encode(), None)
        numbers = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
        signature = b"".join(number.to_bytes(32) for number in numbers)
        return (signed + b"." + _base64url(signature)).decode()


def _base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
