"""Certificates for tests and for the stand-ins. Keys are P-256, which is quick to make."""

import hashlib
import ipaddress
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


@dataclass(frozen=True)
class Certificate:
    """A certificate and its key, both as PEM."""

    pem: str
    key: str

    @classmethod
    def load(cls, stem: Path) -> Self:
        return cls(Path(f"{stem}.crt").read_text(), Path(f"{stem}.key").read_text())

    def save(self, stem: Path) -> tuple[Path, Path]:
        """Writes STEM.crt and STEM.key, and returns their paths."""
        crt, key = Path(f"{stem}.crt"), Path(f"{stem}.key")
        crt.parent.mkdir(parents=True, exist_ok=True)
        key.touch(0o600)
        key.write_text(self.key)
        crt.write_text(self.pem)
        return crt, key

    def load_into(self, context: ssl.SSLContext) -> ssl.SSLContext:
        with tempfile.TemporaryDirectory() as folder:
            context.load_cert_chain(*self.save(Path(folder, "tls")))
        return context

    def server_context(self) -> ssl.SSLContext:
        return self.load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))


class Authority(Certificate):
    """A self-signed CA."""

    @classmethod
    def create(cls, name: str = "drover lab CA") -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _subject(name, ())
        builder = _builder(subject, key, (-365, 3650)).issuer_name(subject)
        builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
        return cls(*_sign(builder, key, key))

    @property
    def checksum(self) -> str:
        """What --ca-checksum takes when /cacerts serves this CA."""
        return hashlib.sha256(self.pem.encode()).hexdigest()

    def issue(
        self,
        *names: str,
        common_name: str | None = None,
        groups: tuple[str, ...] = (),
        days: tuple[float, float] = (-1, 365),
    ) -> Certificate:
        """For servers and clients. `names` are host names or addresses; `days` count from now."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = _builder(_subject(common_name or names[0], groups), key, days)
        builder = builder.issuer_name(x509.load_pem_x509_certificate(self.pem.encode()).subject)
        usage = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        builder = builder.add_extension(x509.ExtendedKeyUsage(usage), critical=False)
        if names:
            alternatives = [_alternative_name(name) for name in dict.fromkeys(names)]
            builder = builder.add_extension(x509.SubjectAlternativeName(alternatives), False)
        signer = serialization.load_pem_private_key(self.key.encode(), None)
        return Certificate(*_sign(builder, key, signer))

    def client_context(self, client: Certificate | None = None) -> ssl.SSLContext:
        context = trusting(self.pem)
        return client.load_into(context) if client else context


def trusting(ca_pem: str) -> ssl.SSLContext:
    """Like Go, it asks for no key identifiers, which Python does from 3.13 on."""
    context = ssl.create_default_context(cadata=ca_pem)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _subject(common_name: str, groups: tuple[str, ...]) -> x509.Name:
    parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(subject: x509.Name, key, days: tuple[float, float]) -> x509.CertificateBuilder:
    start, end = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder().subject_name(subject).public_key(key.public_key())
    builder = builder.serial_number(x509.random_serial_number())
    return builder.not_valid_before(start).not_valid_after(end)


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _sign(builder: x509.CertificateBuilder, key, signer) -> tuple[str, str]:
    pem = serialization.Encoding.PEM
    plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    certificate = builder.sign(signer, hashes.SHA256())
    return certificate.public_bytes(pem).decode(), key.private_bytes(pem, *plain).decode()
