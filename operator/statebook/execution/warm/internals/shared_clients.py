"""Lets the tasks of one run share a Kubernetes client, and what it has discovered.

kubernetes.core already keeps a client for each set of credentials while its process lives, which
in place is for the whole run. The launcher makes none, so no two runs share one.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from statebook.execution.hooks import around
from statebook.execution.warm.internals import workers

_CORE = "ansible_collections.kubernetes.core.plugins.module_utils"
_SDK = "ansible_collections.operator_sdk.util.plugins.module_utils.api_utils"
_IDENTITY = (
    *("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file"),
    *("key_file", "tls_server_name", "proxy", "no_proxy", "proxy_headers"),
)
_FILES = ("ssl_ca_cert", "cert_file", "key_file")

_sdk_clients: dict[str, Any] = {}


def install() -> None:
    os.register_at_fork(after_in_child=_hang_up)
    if discovery := sys.modules.get(f"{_CORE}.client.discovery"):
        # The file is how forks share discovery. Tasks in place, and their forks, have the client.
        around(discovery.Discoverer, "_write_cache")(
            lambda normal, self: None if workers.is_in_place() else normal(self)
        )
    if hasattr(core := sys.modules.get(f"{_CORE}.k8s.client"), "_configuration_digest"):
        # Its own key leaves out the server's TLS name, and where the certificates are.
        around(core, "_configuration_digest")(
            lambda normal, settings, **headers: normal(settings, **headers) + _identity(settings)
        )
    if hasattr(sys.modules.get(_SDK), "DynamicClient"):
        around(sys.modules[_SDK], "DynamicClient")(_sdk_client)


def forget_default_configuration() -> None:
    """Loading a kubeconfig sets it, and the next task would inherit those credentials."""
    if configuration := sys.modules.get("kubernetes.client.configuration"):
        configuration.Configuration._default = None


def _identity(configuration: object) -> str:
    """A client reads its files on each new connection, and a playbook may replace or remove one.

    So a task shares a client only if the paths and their contents are both the same.
    """
    parts = [getattr(configuration, name, None) for name in _IDENTITY]
    for name in _FILES:
        with suppress(OSError, TypeError):
            parts.append(Path(getattr(configuration, name)).read_bytes())
    return repr(parts)


def _sdk_client(normal: Any, api: Any) -> Any:
    key = _identity(api.configuration)
    if key not in _sdk_clients:
        _sdk_clients[key] = normal(api)
    return _sdk_clients[key]


def _hang_up() -> None:
    """A fork must not talk on its parent's connections."""
    forget_default_configuration()
    for clients in (getattr(sys.modules.get(f"{_CORE}.k8s.client"), "_pool", {}), _sdk_clients):
        for key, dynamic in list(clients.items()):
            try:
                manager = dynamic.client.rest_client.pool_manager
                for name in manager.pools.keys():  # noqa: SIM118  # it cannot be iterated
                    manager.pools[name].close()
                manager.clear()
            except AttributeError:
                del clients[key]
