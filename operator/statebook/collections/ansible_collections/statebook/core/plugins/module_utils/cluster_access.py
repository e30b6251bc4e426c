"""Connects to the run's own cluster, or to the one in a tenant's kubeconfig."""

import base64
import os
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .cluster_api import Cluster, Object
from .manifest_documents import read_documents
from .sync_failure import Failure, Refusal
from .sync_http import Server, checked_token, checked_url, trusting

_TIMEOUT = 30.0
_ALLOWED = {
    "cluster": {
        *("server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"),
        *("disable-compression", "extensions"),
    },
    "user": {"token", "client-certificate-data", "client-key-data", "extensions"},
}
"""All else runs a program, reads a file of the operator, or would be silently ignored."""


def own_cluster() -> Cluster:
    """In a run, that is through the run's proxy, with the operator's rights."""
    with suppress(KeyError, OSError, Refusal):
        cluster, user = _current(_read(Path(os.environ["KUBECONFIG"]).read_text(encoding="utf-8")))
        if (url := urlsplit(cluster["server"])).scheme == "http":
            server = Server(f"http://{url.netloc.rpartition('@')[2]}", _TIMEOUT)
            return Cluster(server, {"Authorization": f"Bearer {user['token']}"})
    return _outside_a_run()


def _outside_a_run() -> Cluster:
    """Under plain ansible-playbook, the kubeconfig may take any form."""
    from kubernetes import client, config  # slow to import, so a run does without

    if os.pathsep in os.environ.get("KUBECONFIG", ""):  # it would let the last file choose
        raise Failure("outside a run, KUBECONFIG must name only one file")
    found = client.Configuration()
    try:
        config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=found)
    except config.ConfigException as error:
        raise Failure(f"cannot read the kubeconfig: {error}") from None
    tls = ssl.create_default_context(cafile=found.ssl_ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' CAs lack key identifiers
    if not found.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if found.cert_file:
        tls.load_cert_chain(found.cert_file, found.key_file)
    token = found.api_key.get("BearerToken")
    server = Server(found.host, _TIMEOUT, tls, found.tls_server_name)
    return Cluster(server, {"Authorization": token} if token else {})


def remote_cluster(kubeconfig: str) -> Cluster:
    config = _read(kubeconfig)
    for section, allowed in _ALLOWED.items():
        for settings in _entries(config, section).values():
            if used := [key for key in settings if settings[key] and key not in allowed]:
                raise Refusal(
                    f'the kubeconfig is refused because of "{used[0]}". It may run no program and '
                    "name no file: give a token, or certificates in the keys that end in -data"
                )
    cluster, user = _current(config)
    url = checked_url(str(cluster.get("server")), "the kubeconfig's server", ("https",))
    token = checked_token(user.get("token") or "", "the kubeconfig's token")
    server = Server(url, _TIMEOUT, _tls(cluster, user), cluster.get("tls-server-name") or None)
    return Cluster(server, {"Authorization": f"Bearer {token}"} if token else {})


def _read(text: str) -> Object:
    try:
        documents = [document.value for document in read_documents(text)]
    except Refusal as error:
        raise Refusal(f"the kubeconfig does not parse: {error}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Refusal("the kubeconfig must be one YAML or JSON mapping")
    return documents[0]


def _entries(config: Object, section: str) -> dict[str, Object]:
    try:
        entries = config.get(f"{section}s") or ()
        return {str(entry["name"]): dict(entry.get(section) or {}) for entry in entries}
    except (KeyError, TypeError, ValueError):
        raise Refusal(
            f"the kubeconfig's {section}s must each have a name and a {section}"
        ) from None


def _current(config: Object) -> tuple[Object, Object]:
    contexts = _entries(config, "context")
    name = config.get("current-context") or (next(iter(contexts)) if len(contexts) == 1 else None)
    try:
        context = contexts[str(name)]
        cluster = _entries(config, "cluster")[str(context["cluster"])]
        return cluster, _entries(config, "user")[str(context["user"])]
    except KeyError:
        raise Refusal(
            "the kubeconfig needs a current-context that names one of its clusters and users"
        ) from None


def _tls(cluster: Object, user: Object) -> ssl.SSLContext:
    authority = "certificate-authority-data"
    context = trusting(_pem(cluster, authority), f"the kubeconfig's {authority}")
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate := _pem(user, "client-certificate-data"):
        with tempfile.NamedTemporaryFile("w") as file:  # OpenSSL takes these only from a file
            print(certificate, _pem(user, "client-key-data"), sep="\n", file=file, flush=True)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise Refusal("the kubeconfig's client certificate and key are no pair") from None
    return context


def _pem(settings: dict[str, Any], key: str) -> str:
    try:
        return base64.b64decode(settings.get(key) or "").decode("ascii")
    except (TypeError, ValueError):
        raise Refusal(f"the kubeconfig's {key} is not PEM text in base64") from None
