"""HTTP to one server, for addresses and credentials that come from a tenant.

No redirect is followed, so a header reaches only the host that it was meant for. Nothing is read
from the operator's home, such as a .netrc. An answer is bounded in size and in time.
"""

import json
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import urllib3

from .sync_failure import Failure, Refusal
from .sync_proxy import proxy_for

_LARGEST_ANSWER = 256 * 1024 * 1024
_UNSAFE_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def object(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    @property
    def retry_after(self) -> int:
        value = self.headers.get("Retry-After", "").strip()
        return min(int(value), 3600) if value.isdecimal() else 1


class Server:
    def __init__(
        self,
        url: str,
        timeout: float,
        tls: ssl.SSLContext | None = None,
        tls_name: str | None = None,
        use_proxy: bool = True,
    ) -> None:
        self.url, self._timeout = url.rstrip("/"), timeout
        options: dict[str, Any] = {"ssl_context": tls, "server_hostname": tls_name, "maxsize": 16}
        if tls and tls.verify_mode == ssl.CERT_NONE:
            options["cert_reqs"] = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if use_proxy and (proxy := proxy_for(url)):
            login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
            options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=login)
            self._pool: urllib3.PoolManager = urllib3.ProxyManager(proxy, **options)
        else:
            self._pool = urllib3.PoolManager(**options)

    def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: object = None,
        query: Mapping[str, object] | None = None,
        most: int = _LARGEST_ANSWER,
    ) -> Answer:
        """Reading stops once the body is longer than `most`."""
        deadline, received = time.monotonic() + self._timeout, bytearray()
        with self.stream(method, path, headers, body, query) as response:
            while len(received) <= most and (chunk := response.read1(1 << 16)):
                received += chunk
                if time.monotonic() > deadline:
                    raise urllib3.exceptions.TimeoutError
            return Answer(response.status, response.headers, bytes(received))

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: object = None,
        query: Mapping[str, object] | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """The answer with its body unread. Only each pause is bounded, not the whole."""
        try:
            response = self._pool.request(
                method,
                self.url + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else _encoded(body),
                headers={"Content-Type": "application/json", "User-Agent": "statebook", **headers},
                timeout=self._timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            try:
                yield response
            finally:
                response.close()  # one that was read to its end has given its connection back
                response.release_conn()
        except urllib3.exceptions.NewConnectionError as error:
            raise Failure(f"cannot reach {self.url}: {error.__cause__ or error}") from None
        except urllib3.exceptions.TimeoutError:
            raise Failure(f"{self.url} did not answer within {self._timeout:g}s") from None
        except urllib3.exceptions.HTTPError as error:
            raise Failure(f"the request to {self.url} failed: {error}") from None

    def close(self) -> None:
        self._pool.clear()


def _encoded(body: object) -> bytes:
    """JSON that means the same as YAML, which is how the API server parses an apply.

    YAML cannot read escaped surrogate pairs, and takes some other characters for line breaks.
    """
    text = json.dumps(body, ensure_ascii=False)
    return _UNSAFE_IN_YAML.sub(lambda c: f"\\u{ord(c[0]):04x}", text).encode()


def checked_url(url: str, field: str, schemes: tuple[str, ...] = ("https", "http")) -> str:
    """The refusals do not quote it, because it may hold a password."""
    try:
        parts = urlsplit(url)
        sound = (parts.hostname or "-")[0] != "-" and parts.port != 0
    except ValueError:
        sound = False
    starts = tuple(f"{scheme}://" for scheme in schemes)
    if not (sound and url.startswith(starts) and url.isprintable()) or set(url) & set(" \\?#"):
        raise Refusal(f"{field} must be {' or '.join(starts)}, a host and an optional path")
    if "@" in parts.netloc:
        raise Refusal(f"{field} must not hold a user or password; put those in the Secret")
    return url


def trusting(certificates: str | None, origin: str) -> ssl.SSLContext:
    """Trusts only those authorities, or without any the system's."""
    try:
        context = ssl.create_default_context(cadata=certificates or None)
    except (ssl.SSLError, TypeError, ValueError):
        raise Refusal(f"{origin} is not a certificate in PEM form") from None
    # Since Python 3.13 the default refuses a CA from plain `openssl req -x509`, unlike curl and Go.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority need not be a root
    return context


def checked_token(token: object, origin: str) -> str:
    """Without the line end that `kubectl create secret --from-file` tends to bring along."""
    text = str(token).strip()
    if not (text.isascii() and text.isprintable()):
        raise Refusal(f"{origin} must be one line of ASCII text")
    return text
