"""Which proxy the environment names for an address, as kubectl and curl would read it."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from urllib3.util import parse_url

from .sync_failure import Failure


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc) or in_exempt_network(url):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        if (parsed := parse_url(proxy)).scheme in ("http", "https") and parsed.host:
            return proxy
    # It is not quoted, because it may hold a password.
    raise Failure(
        f"the operator's {parts.scheme.upper()}_PROXY must be host:port, "
        "or an http:// or https:// address"
    )


def in_exempt_network(url: str) -> bool:
    """Whether the host is an IP address within a CIDR in NO_PROXY. Python knows only names."""
    try:
        address = ipaddress.ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return False
    for entry in getproxies().get("no", "").split(","):
        with suppress(ValueError):
            if address in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False
