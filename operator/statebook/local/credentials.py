"""The keys, the administrator's token and the kubeconfig of one local control plane."""

import base64
import ipaddress
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@dataclass(frozen=True)
class Credentials:
    token: str
    token_file: Path
    certificate: Path
    """Self-signed, so it is also the authority that clients trust."""
    key: Path
    service_account_key: Path

    @classmethod
    def create(cls, folder: Path) -> "Credentials":
        made = cls(
            secrets.token_urlsafe(32),
            folder / "tokens.csv",
            folder / "server.crt",
            folder / "server.key",
            folder / "service-account.key",
        )
        made.token_file.write_text(f"{made.token},admin,admin,system:masters\n")
        made.certificate.write_bytes(_self_signed(_new_key(made.key)))
        _new_key(made.service_account_key)
        return made

    def write_kubeconfig(self, path: Path, url: str) -> None:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": url, "certificate-authority-data": authority}
        context = {"cluster": "statebook", "user": "admin"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "statebook", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "statebook", "context": context}],
            "current-context": "statebook",
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return key


def _self_signed(key: ec.EllipticCurvePrivateKey) -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "statebook-local")])
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
