"""Chooses the HTTP proxy on the way to the API server, as Go's HTTP client does for kubectl."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from statebook.errors import StatebookError


def proxy_for(server: str, proxy_url: str, environment: Mapping[str, str]) -> str | None:
    """A kubeconfig's proxy-url has no exceptions. The environment's proxy has NO_PROXY."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    origin, proxy = "proxy-url", proxy_url
    if not proxy:
        origin = f"{urlsplit(server).scheme.upper()}_PROXY"
        if not (proxy := variable(origin)) or _is_exempt(server, variable("NO_PROXY")):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):  # not quoted: it may hold a password
        raise StatebookError(f"{origin} must start with http:// or https://; SOCKS is unsupported")
    return proxy


def is_loopback(server: str) -> bool:
    """Go knows the name only in lower case."""
    url = urlsplit(server)
    address = _address(url.hostname or "")
    return address.is_loopback if address else url.netloc.partition(":")[0] == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def _is_exempt(server: str, no_proxy: str) -> bool:
    if is_loopback(server):
        return True
    url = urlsplit(server)
    host, port = url.hostname or "", str(url.port or (443 if url.scheme == "https" else 80))
    address = _address(host)
    for entry in filter(None, map(str.strip, no_proxy.lower().split(","))):
        if with_port := re.fullmatch(r"(\[.+\]|[^:]+):([0-9]+)", entry):
            if with_port[2] != port:
                continue
            entry = with_port[1].strip("[]")
        if entry == "*":
            return True
        if address:
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
        elif entry.startswith((".", "*.")):  # only its subdomains
            if host.endswith(entry.removeprefix("*")):
                return True
        elif host == entry or host.endswith(f".{entry}"):
            return True
    return False
