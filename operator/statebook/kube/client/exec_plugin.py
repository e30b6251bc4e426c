"""Runs a kubeconfig's exec plugin, which prints a token or a client certificate."""

import base64
import json
import math
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from statebook.errors import StatebookError
from statebook.kube.client.kubeconfig import Cluster, Exec

_VERSIONS = [f"client.authentication.k8s.io/{each}" for each in ("v1", "v1beta1", "v1alpha1")]
_EXTENSION = "client.authentication.k8s.io/exec"
_TIME_FOR_A_PERSON = 300.0


@dataclass(frozen=True)
class Issued:
    token: str = field(repr=False)
    certificate: bytes = field(repr=False)
    key: bytes = field(repr=False)
    expires_at: float


def run_plugin(
    plugin: Exec, cluster: Cluster, authority: bytes, timeout: float, may_prompt: bool
) -> Issued:
    try:
        interactive = _is_interactive(plugin, may_prompt and os.isatty(0))
        spec: dict[str, Any] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            spec["cluster"] = _cluster_info(cluster, authority)
        request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
        environment = os.environ | {each.name: each.value for each in plugin.env}
        environment["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        patience = _TIME_FOR_A_PERSON if interactive else timeout
        return _issued(_output(plugin, environment, interactive, patience), plugin.api_version)
    except StatebookError as error:
        raise StatebookError(f"the exec plugin {plugin.command} {error}") from None


def _is_interactive(plugin: Exec, has_terminal: bool) -> bool:
    if plugin.api_version not in _VERSIONS:
        raise StatebookError(f"needs the apiVersion {_VERSIONS[0]} or {_VERSIONS[1]}")
    if plugin.interactive_mode == "Always" and not has_terminal:
        raise StatebookError("has the interactiveMode Always, but no terminal to ask on")
    return has_terminal and plugin.interactive_mode != "Never"


def _cluster_info(cluster: Cluster, authority: bytes) -> dict[str, Any]:
    info = cluster.model_dump(by_alias=True, exclude={"certificate_authority", "extensions"})
    info["certificate-authority-data"] = base64.b64encode(authority).decode()
    own = (each.get("extension") for each in cluster.extensions if each.get("name") == _EXTENSION)
    return {key: value for key, value in info.items() if value} | {"config": next(own, None)}


def _output(plugin: Exec, environment: dict[str, str], interactive: bool, timeout: float) -> bytes:
    try:
        process = subprocess.Popen(
            [plugin.command, *plugin.args],
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            start_new_session=not interactive,  # so that a timeout ends its children too
        )
    except (OSError, ValueError) as error:
        raise StatebookError(f"cannot be started: {error}. {plugin.install_hint}") from None
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except BaseException as error:
            with suppress(ProcessLookupError):
                (os.kill if interactive else os.killpg)(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            raise StatebookError(f"did not end within {timeout:g}s{_tail(error.stderr)}") from None
    if process.returncode:
        raise StatebookError(f"exited with status {process.returncode}{_tail(complaint)}")
    return output


def _tail(complaint: bytes | None) -> str:
    return f": {complaint.decode(errors='replace').strip()[-500:]}" if complaint else ""


def _issued(output: bytes, api_version: str) -> Issued:
    """No error quotes the output, which may hold a token."""
    try:
        answer = json.loads(output)
        status = answer["status"]
        token, certificate, key, expiry = (
            (status.get(name) or "").strip()
            for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
        )
        expires_at = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except (ValueError, LookupError, TypeError, AttributeError):
        raise StatebookError("printed no valid ExecCredential in JSON") from None
    if answer.get("apiVersion") != api_version:
        raise StatebookError(f"must answer with the apiVersion {api_version}")
    if not (token or certificate) or bool(certificate) != bool(key):
        raise StatebookError("must print a token, or a certificate and its key")
    return Issued(token, certificate.encode(), key.encode(), expires_at)
