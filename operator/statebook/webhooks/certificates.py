"""Where the server's certificate comes from: a Secret that we keep, or a mounted folder."""

import base64
import logging
import ssl
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from statebook.errors import ConfigError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import SECRETS, Ref
from statebook.webhooks.keyring import Keyring, Pair
from statebook.webhooks.options import WebhookOptions

log = logging.getLogger(__name__)

_WRITE_ATTEMPTS = 5


@dataclass(frozen=True)
class Identity:
    pair: Pair
    trusted: bytes
    """What the API server has to trust, in PEM. Empty if someone else tells it."""

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        with tempfile.TemporaryDirectory() as folder:  # `ssl` reads keys from files only.
            both = Path(folder, "tls.pem")
            both.write_bytes(self.pair.key + b"\n" + self.pair.certificate)
            context.load_cert_chain(both, password="")
        return context


class Certificates(Protocol):
    async def current(self) -> Identity: ...


class SharedCertificates:
    """Any replica may renew the Secret. The first write wins, and the others read it."""

    def __init__(self, api: Api, options: WebhookOptions, host: str) -> None:
        self._api, self._host, self._lifetime = api, host, options.certificate_lifetime
        self._ref = Ref(SECRETS, options.namespace, options.secret_name)
        self._known = Keyring.from_files({})

    async def current(self) -> Identity:
        attempts = _WRITE_ATTEMPTS
        while True:
            try:
                self._known = await self._renewed()
                return Identity(self._known.current, self._known.trusted)
            except ApiError as error:
                if error.status != 409 or not (attempts := attempts - 1):
                    raise

    async def _renewed(self) -> Keyring:
        secret = await self._api.get(self._ref)
        data = (secret or {}).get("data") or {}
        stored = Keyring.from_files({name: base64.b64decode(text) for name, text in data.items()})
        keyring = stored.renewed(self._host, time.time(), self._lifetime)
        if keyring is stored:
            return stored
        if not keyring.previous:  # The Secret was lost, but replicas still present what it held.
            keyring = Keyring(self._known.current.certificate, keyring.current, keyring.next)
        data = {name: base64.b64encode(pem).decode() for name, pem in keyring.files().items()}
        if secret:
            await self._api.replace(self._ref, secret | {"data": data})
        else:
            metadata = {"name": self._ref.name, "namespace": self._ref.namespace}
            secret = {"metadata": metadata, "type": "kubernetes.io/tls", "data": data}
            await self._api.create(SECRETS, secret)
        log.info("made a new webhook certificate, in the Secret %s", self._ref)
        return keyring


class MountedCertificates:
    """tls.crt, tls.key and perhaps ca.crt, as cert-manager writes them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def current(self) -> Identity:
        certificate, key, ca = (self._folder / name for name in ("tls.crt", "tls.key", "ca.crt"))
        try:
            pair = Pair(certificate.read_bytes(), key.read_bytes())
            identity = Identity(pair, ca.read_bytes() if ca.exists() else b"")
            identity.tls_context()
        except ssl.SSLError:
            raise ConfigError(
                f"{certificate} and {key} are not a PEM certificate and its unencrypted key"
            ) from None
        except OSError as error:
            raise ConfigError(
                f"cannot read the webhook's certificate, {error.filename}: {error.strerror}; "
                "the folder must hold tls.crt and tls.key"
            ) from None
        return identity
