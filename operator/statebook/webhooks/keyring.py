"""The self-signed certificates that the replicas share, and when each gives way to the next.

Three are trusted at any time: the previous, the current and the next. So the API server has known
a certificate for a third of its life before a replica presents it, and still accepts the old one
from a replica that is late. A rotation needs no agreement on timing, and there is no CA key.
"""

import ipaddress
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True, repr=False)
class Pair:
    """A certificate and its key, in PEM."""

    certificate: bytes
    key: bytes

    @classmethod
    def issue(cls, hosts: set[str], now: float, lifetime: float) -> "Pair":
        key = ec.generate_private_key(ec.SECP256R1())
        # OpenSSL tells trusted certificates apart by name.
        common_name = f"statebook-webhook-{secrets.token_hex(6)}"
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
        start = datetime.fromtimestamp(now, UTC)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(start - _CLOCK_SKEW)
            .not_valid_after(start + timedelta(seconds=lifetime))
            .add_extension(x509.SubjectAlternativeName(map(_san, sorted(hosts))), critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return cls(certificate.public_bytes(pem), secret)

    @property
    def expires(self) -> float:
        return x509.load_pem_x509_certificate(self.certificate).not_valid_after_utc.timestamp()

    @property
    def hosts(self) -> set[str]:
        """None at all if the pair is damaged."""
        try:
            certificate = x509.load_pem_x509_certificate(self.certificate)
            key = serialization.load_pem_private_key(self.key, None)
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        except (ValueError, TypeError, UnsupportedAlgorithm, x509.ExtensionNotFound):
            return set()
        matches = key.public_key() == certificate.public_key()
        return {str(name.value) for name in names.value} if matches else set()


def _san(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


@dataclass(frozen=True)
class Keyring:
    previous: bytes
    current: Pair
    next: Pair

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Keyring":
        def pair(stem: str) -> Pair:
            return Pair(files.get(f"{stem}.crt", b""), files.get(f"{stem}.key", b""))

        return cls(files.get("previous.crt", b""), pair("tls"), pair("next"))

    def files(self) -> dict[str, bytes]:
        return {
            "previous.crt": self.previous,
            "tls.crt": self.current.certificate,
            "tls.key": self.current.key,
            "next.crt": self.next.certificate,
            "next.key": self.next.key,
        }

    @property
    def trusted(self) -> bytes:
        return self.previous + self.current.certificate + self.next.certificate

    def renewed(self, host: str, now: float, lifetime: float) -> "Keyring":
        """This keyring itself, unless something is due, damaged or made for another host."""
        host, known = str(_san(host).value), self.current.hosts
        if host in known and host in self.next.hosts and self.current.expires > now:
            left = self.next.expires - now
            if left > lifetime * 2 / 3:
                return self
            if left > lifetime / 2:  # Else it would expire in service; no replica ran for long.
                following = Pair.issue(known, now, lifetime)
                return Keyring(self.current.certificate, self.next, following)
        # Hosts are only added, or two replicas that disagree would take turns for ever.
        current, following = (Pair.issue(known | {host}, now, lifetime) for _ in range(2))
        return Keyring(self.current.certificate if known else b"", current, following)
