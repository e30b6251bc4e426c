"""Where the cluster is and who we are to it, from a kubeconfig or the pod's service account."""

import asyncio
import logging
import os
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from kubernetes import client, config

from statebook.errors import StatebookError

log = logging.getLogger(__name__)

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_RELOAD_EVERY = 60.0


def in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and _POD_NAMESPACE.exists()


@dataclass(frozen=True)
class _Login:
    server: str
    namespace: str
    authorization: str | None
    tls: ssl.SSLContext
    tls_files: tuple[bytes, ...]
    server_name: str | None
    proxy: str | None


class Credentials:
    """Tokens rotate, so they are read again each minute and whenever one is refused."""

    def __init__(self, kubeconfig: str | Path | None = None) -> None:
        self._kubeconfig = str(kubeconfig or os.environ.get("KUBECONFIG") or "")
        self._login = self._load(None)
        self._loaded_at = time.monotonic()
        self.server = self._login.server
        self.namespace = self._login.namespace
        """The pod's namespace, or that of the kubeconfig's context."""

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A session for the running loop whose every request is signed."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._login.tls),
            middlewares=(*middlewares, self._sign),
            headers={"User-Agent": "statebook"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._login.proxy,
        )

    async def _sign(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if time.monotonic() - self._loaded_at > _RELOAD_EVERY:
            await self._reload()
        used = self._apply(request)
        response = await send(request)
        if response.status == 401:
            await self._reload()
            if (self._login.authorization, self._login.tls) != (used.authorization, used.tls):
                response.close()
                self._apply(request)
                return await send(request)
        return response

    def _apply(self, request: aiohttp.ClientRequest) -> _Login:
        login = self._login
        if login.authorization:
            request.headers["Authorization"] = login.authorization
        request._ssl = login.tls  # there is no public way to change a client certificate
        request.server_hostname = login.server_name
        return login

    async def _reload(self) -> None:
        self._loaded_at = time.monotonic()
        try:
            login = await asyncio.to_thread(self._load, self._login)
            if login.server != self.server:  # one cluster must never be sent another's token
                raise StatebookError(f"the kubeconfig now names {login.server}; restart to use it")
            self._login = login
        except StatebookError as error:
            log.warning("Keeping the credentials in use: %s", error)

    def _load(self, previous: _Login | None) -> _Login:
        found = client.Configuration()
        source = self._kubeconfig or ("" if in_pod() else "~/.kube/config")
        try:
            if source and not any(Path(p).expanduser().exists() for p in source.split(os.pathsep)):
                raise FileNotFoundError("there is no such file.")
            if source:
                config.load_kube_config(source, client_configuration=found, persist_config=False)
                context = config.list_kube_config_contexts(source)[1]["context"]
                namespace = context.get("namespace") or "default"
            else:
                config.load_incluster_config(found, try_refresh_token=False)
                namespace = _POD_NAMESPACE.read_text().strip()
            names = (found.ssl_ca_cert, found.cert_file, found.key_file)
            files = tuple(Path(name).read_bytes() for name in names if name)
            # Connections are pooled by TLS context, so a new one is made only for new files.
            tls = previous.tls if previous and previous.tls_files == files else _tls(found)
        except Exception as error:  # the loader lets YAML, type and file errors through
            raise StatebookError(
                f"cannot read cluster credentials from {source or 'the service account'}: "
                f"{' '.join(str(error).split())}\nPoint KUBECONFIG at a working kubeconfig, "
                "such as the one that `statebook dev` or `statebook cluster up` prints."
            ) from error
        token = found.api_key.get("BearerToken")
        return _Login(
            server=found.host.rstrip("/"),
            namespace=namespace,
            authorization=token.strip() if token else None,
            tls=tls,
            tls_files=files,
            server_name=found.tls_server_name,
            proxy=found.proxy if source and _names_proxy(source) else None,
        )


def _names_proxy(source: str) -> bool:
    """The loader also takes a proxy from the environment, without looking at NO_PROXY."""
    merged = config.kube_config.KubeConfigMerger(source).config
    context = merged["contexts"].get_with_name(merged["current-context"])["context"]
    return "proxy-url" in merged["clusters"].get_with_name(context["cluster"])["cluster"]


def _tls(found: client.Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=found.ssl_ca_cert)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' CAs lack key identifiers
    if not found.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if found.cert_file:
        context.load_cert_chain(found.cert_file, found.key_file)
    return context
