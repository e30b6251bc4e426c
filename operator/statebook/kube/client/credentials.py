"""Signs requests as the user of a kubeconfig or as the pod's service account, and stays current.

Guarantees
- Files are read again each minute, and at once if the token or the server's certificate is refused.
- An exec plugin runs again shortly before its token expires, or if that is refused.
- If any of that fails, the credentials in use are kept. While they are valid, nothing waits for it.
- The server never changes, so that one cluster is never sent another's token.
- A session sends nothing to any other scheme, host or port, even if it is redirected there.
"""

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from statebook.errors import StatebookError
from statebook.kube.client.exec_plugin import Issued, run_plugin
from statebook.kube.client.http_proxy import proxy_for
from statebook.kube.client.kubeconfig import Cluster, Context, User, current_context
from statebook.kube.client.login import Login, log_in, server_of, without_password

log = logging.getLogger(__name__)

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_RELOAD_EVERY = 60.0
_RETRY_AFTER = 5.0


def in_pod(account: Path = _ACCOUNT) -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and (account / "namespace").exists()


class Credentials:
    """Its sessions may run on the loops of several threads."""

    def __init__(
        self,
        kubeconfig: str | Path | None = None,
        account: Path = _ACCOUNT,
        plugin_timeout: float = 30.0,
        clock: Callable[[], float] = time.time,
        context: str | None = None,
    ) -> None:
        # Path.expanduser would raise for a uid with no home, even if KUBECONFIG is set.
        home = os.path.expanduser("~/.kube/config")  # noqa: PTH111
        fallback = "" if in_pod(account) and not context else home
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or fallback)
        self._read = (
            partial(current_context, paths, context) if paths else partial(_pod_context, account)
        )
        self._plugin_timeout, self._clock = plugin_timeout, clock
        self._issued: tuple[object, Issued, float] | None = None
        """What the plugin was asked, its answer, and when to ask again."""
        self._lock, self._reloading = threading.Lock(), Future[None]()
        self._reloading.set_result(None)
        self._proxy: str | None
        self._proxy_login: str | None
        try:
            self._context = self._read()
            cluster = self._context.cluster
            self.server = server_of(cluster)[0]
            self._origin = _origin_of(URL(self.server, encoded=True))
            # A pod's own API server is reached directly. Its proxy is for the world outside.
            proxy = proxy_for(self.server, cluster.proxy_url, os.environ if paths else {})
            self._proxy, self._proxy_login = without_password(proxy) if proxy else (None, None)
            self._log_in(may_prompt=True)
        except (StatebookError, OSError) as error:
            raise StatebookError(
                f"cannot read cluster credentials from {paths or 'the service account'}: "
                f"{str(error).rstrip('. ')}.\nPoint KUBECONFIG at a working kubeconfig, "
                "such as the one that `statebook dev` or `statebook cluster up` prints."
            ) from error
        self.namespace = self._context.namespace
        """The pod's namespace, or that of the kubeconfig's context."""

    @property
    def impersonates(self) -> bool:
        return bool(self._login.impersonation)

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A session for the running loop whose every request is signed."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._login.tls),
            middlewares=(*middlewares, self._sign),
            headers={"User-Agent": "statebook"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
        )

    async def _sign(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # aiohttp drops a request's own Authorization on such a redirect, but we would add ours.
        if _origin_of(request.url) != self._origin:
            raise aiohttp.ClientError(f"its redirect to {request.url.origin()} is not followed")
        now = self._clock()
        if now >= self._expires_at:
            await asyncio.wrap_future(self._reload())
        elif now >= self._reload_at:
            self._reload()
        used = self._apply(request)
        try:
            response = await send(request)
        except aiohttp.ClientSSLError:  # the authority may have rotated
            if not await self._replaced(used, refused=False):
                raise
        else:
            if response.status != 401 or not await self._replaced(used, refused=True):
                return response
            response.close()
        self._apply(request)
        return await send(request)

    def _apply(self, request: aiohttp.ClientRequest) -> Login:
        login, headers = self._login, request.headers
        if login.authorization:
            headers["Authorization"] = login.authorization
        # The server takes only one impersonation, so a request's own stands in for ours.
        if login.impersonation and not headers.get("Impersonate-User", "").strip():
            for name in {name for name in headers if name.lower().startswith("impersonate-")}:
                headers.popall(name, None)
            headers.extend(login.impersonation)
        if self._proxy_login:
            request.proxy_headers = CIMultiDict({"Proxy-Authorization": self._proxy_login})
            if not request.is_ssl():  # without a tunnel, the proxy reads the request itself
                headers.update(request.proxy_headers)
        request._ssl = login.tls  # there is no public way to change a client certificate
        request.server_hostname = login.server_name
        return login

    async def _replaced(self, used: Login, refused: bool) -> bool:
        if self._login == used:  # a reload that is under way may bring the successor
            await asyncio.wrap_future(self._reloading)
        if self._login == used:
            await asyncio.wrap_future(self._reload(refused))
        return self._login != used

    def _reload(self, refused: bool = False) -> Future[None]:
        """One at a time, on a thread that a hanging plugin cannot keep from exiting."""
        with self._lock:
            if self._reloading.done():
                self._reloading = done = Future[None]()
                done.set_running_or_notify_cancel()  # a request that gives up cannot cancel it
                threading.Thread(target=self._load, args=(refused, done), daemon=True).start()
            return self._reloading

    def _load(self, refused: bool, done: Future[None]) -> None:
        try:
            self._reread()
            self._log_in(refused=refused)
        except (StatebookError, OSError) as error:
            log.warning("Keeping the credentials in use: %s", error)
            self._reload_at = self._clock() + _RETRY_AFTER
        finally:
            done.set_result(None)

    def _reread(self) -> None:
        """After `kubectl config use-context`, the former context's token still has to rotate."""
        try:
            context = self._read()
            if (server := server_of(context.cluster)[0]) != self.server:
                raise StatebookError(f"the kubeconfig now names {server}; restart to use it")
            self._context = context
        except (StatebookError, OSError) as error:
            log.warning("Keeping the credentials in use: %s", error)

    def _log_in(self, refused: bool = False, may_prompt: bool = False) -> None:
        context, expires_at, renew_at = self._context, math.inf, math.inf

        def ask_plugin(authority: bytes) -> Issued:
            nonlocal expires_at, renew_at
            assert context.user.exec
            asked, last = (context.user.exec, context.cluster, authority), self._issued
            if refused or not last or last[0] != asked or self._clock() >= last[2]:
                issued = run_plugin(*asked, self._plugin_timeout, may_prompt)
                # Plugins cache too, so one that is asked early may answer with the same token.
                lead = min((issued.expires_at - self._clock()) / 2, _RELOAD_EVERY)
                self._issued = last = (asked, issued, issued.expires_at - max(lead, 0))
            _, issued, renew_at = last
            expires_at = issued.expires_at
            return issued

        self._login = log_in(context, ask_plugin)
        self._expires_at = expires_at
        self._reload_at = min(self._clock() + _RELOAD_EVERY, renew_at)


def _origin_of(url: URL) -> tuple[str, str, int | None]:
    return url.scheme.lower(), (url.host or "").lower(), url.port


def _pod_context(account: Path) -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port):
        raise StatebookError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be set")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Context(
        Cluster.model_construct(server=server, certificate_authority=str(account / "ca.crt")),
        User.model_construct(token_file=str(account / "token")),
        (account / "namespace").read_text().strip(),
    )
