"""Turns a kubeconfig's context into what a request needs: an address, headers and TLS settings."""

import base64
import functools
import ssl
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from statebook.errors import StatebookError
from statebook.kube.client.exec_plugin import Issued
from statebook.kube.client.http_proxy import is_loopback
from statebook.kube.client.kubeconfig import Cluster, Context, User


@dataclass(frozen=True, repr=False)
class Login:
    authorization: str | None
    impersonation: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext
    server_name: str | None


def server_of(cluster: Cluster) -> tuple[str, str | None]:
    """Its address, and the authorization that the address held."""
    if not cluster.server.lower().startswith(("https://", "http://")):
        raise StatebookError("the cluster's server must start with https:// or http://")
    return without_password(cluster.server)


def without_password(url: str) -> tuple[str, str | None]:
    """So that no message shows it."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise StatebookError("the server's or the proxy's URL has no valid host and port") from None
    bare = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    if parts.username is None:
        return bare, None
    return bare, _basic(unquote(parts.username), unquote(parts.password or ""))


def log_in(context: Context, ask_plugin: Callable[[bytes], Issued]) -> Login:
    """Reads the files that the context names. The plugin is given the cluster's authority."""
    cluster, user = context.cluster, context.user
    server, in_address = server_of(cluster)
    impersonation = _impersonation(user)
    is_plain = server.startswith("http://")
    if is_plain and not is_loopback(server):  # credentials never cross a network in the clear
        return Login(in_address, impersonation, _tls(b"", b"", b"", False), None)
    authority = _pem(cluster, "certificate-authority")
    if authority and cluster.insecure_skip_tls_verify:
        raise StatebookError("insecure-skip-tls-verify cannot go with a certificate-authority")
    if user.exec and user.auth_provider:
        raise StatebookError("exec cannot go with an auth-provider")
    certificate = _pem(user, "client-certificate")
    key = _pem(user, "client-key") if certificate else b""
    authorization = _authorization(user)
    if not (authorization or certificate or user.exec or in_address or is_plain):
        raise StatebookError("the context's user has no token, client-certificate or exec")
    if user.exec and not (authorization or certificate):
        issued = ask_plugin(authority)
        authorization = _bearer(issued.token) if issued.token else None
        certificate, key = issued.certificate, issued.key
    tls = _tls(authority, certificate, key, cluster.insecure_skip_tls_verify)
    return Login(authorization or in_address, impersonation, tls, cluster.tls_server_name or None)


def _authorization(user: User) -> str | None:
    token = user.token
    if user.token_file:  # the file is the one that rotates, so it comes first
        try:
            if not (token := _read(user.token_file, "tokenFile").decode(errors="replace").strip()):
                raise StatebookError(f"the tokenFile {user.token_file} is empty")
        except StatebookError:
            if not (token := user.token):
                raise
    if user.username or user.password:
        if token:
            raise StatebookError("a username and password cannot go with a token")
        return _basic(user.username, user.password)
    if not token and user.auth_provider:
        token = _provided_token(user.auth_provider)
    return _bearer(token) if token else None


def _provided_token(provider: dict[str, Any]) -> str:
    """Renewed if it has expired, but not written back."""
    from kubernetes import client, config  # slow to import, and rarely needed

    if (name := provider.get("name")) not in ("oidc", "gcp"):
        raise StatebookError(f'the auth-provider "{name}" is not supported; use an exec plugin')
    alone = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": provider}}],
    }
    try:
        found = client.Configuration()
        config.load_kube_config_from_dict(alone, client_configuration=found, persist_config=False)
        return str(found.api_key["BearerToken"]).removeprefix("Bearer ")
    except Exception as error:  # the loader lets every kind through
        cause = type(error).__name__
        raise StatebookError(f'the auth-provider "{name}" gave no token ({cause})') from None


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-Group", group) for group in user.as_groups]
    headers += [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.as_user.strip():
        headers.append(("Impersonate-User", user.as_user))
    elif headers or user.as_user:
        raise StatebookError('as-groups, as-uid and as-user-extra need a user\'s name in "as"')
    if not all(value.isprintable() for _, value in headers):
        raise StatebookError('"as" and its groups, uid and extras must each be one line of text')
    return tuple(headers)


def _bearer(token: str) -> str:
    if not (token.isascii() and token.strip().isprintable()):
        raise StatebookError("the token must be one line of ASCII text")
    return f"Bearer {token.strip()}"


def _basic(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"


def _pem(section: Cluster | User, key: str) -> bytes:
    path, data = (getattr(section, name.replace("-", "_")) for name in (key, f"{key}-data"))
    if path and data:
        raise StatebookError(f"{key} cannot go with {key}-data")
    if path:
        if not (content := _read(path, key)):  # it would pass for no such setting
            raise StatebookError(f"the {key} {path} is empty")
        return content
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise StatebookError(f"{key}-data is not base64") from None


def _read(path: str, key: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise StatebookError(f"the {key} {path} cannot be read: {error.strerror}") from None


@functools.lru_cache(maxsize=4)
def _tls(authority: bytes, certificate: bytes, key: bytes, insecure: bool) -> ssl.SSLContext:
    """Connections are pooled by TLS context, so a new one is made only for new contents."""
    try:
        context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    except (ssl.SSLError, ValueError):
        raise StatebookError("the certificate-authority is not a certificate in PEM form") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' CAs lack key identifiers
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority need not be a root
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        with tempfile.NamedTemporaryFile() as file:  # OpenSSL takes these only from a file
            file.write(certificate + b"\n" + key)
            file.flush()
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise StatebookError("the client-certificate and client-key are no pair") from None
    return context
