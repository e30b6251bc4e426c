"""Infrahub's HTTP API: logging in, listing artifacts and downloading them."""

import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from .sync_failure import Failure, Refusal
from .sync_http import Answer, Server, checked_token, checked_url, trusting

PAGE = 100
QUERY = """
query Artifacts($name: String!, $offset: Int!, $limit: Int!) {
  CoreArtifact(name__value: $name, offset: $offset, limit: $limit) {
    count
    edges { node { id status { value } checksum { value } storage_id { value } } }
  }
}
"""

_LONGEST_PAUSE = 5
_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}


class Overloaded(Failure):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"Infrahub is overloaded, and asks for a pause of {seconds}s")
        self.seconds = seconds


class Infrahub:
    def __init__(self, url: str, credentials: Mapping[str, str] | None, timeout: float) -> None:
        secret, url = credentials or {}, checked_url(url, "infrahubAPIURL")
        secure = url.startswith("https")
        tls = trusting(secret.get("ca.crt"), "the Secret's ca.crt") if secure else None
        self._server, self._patience = Server(url, timeout, tls), _LONGEST_PAUSE
        self._headers: dict[str, str] = {}
        # Downloads may overlap. They share one login, and all keep a pause that one is asked for.
        self._logging_in, self._pausing = threading.Lock(), threading.Lock()
        self._login: dict[str, str] | None = None
        if secret.get("token"):
            self._headers["X-INFRAHUB-KEY"] = checked_token(secret["token"], "the Secret's token")
        elif secret.get("username") and secret.get("password"):
            self._login = {key: secret[key].rstrip("\r\n") for key in ("username", "password")}
        elif credentials is not None and secret.keys() != {"ca.crt"}:
            raise Refusal("the Secret needs the key token, or the keys username and password")

    def artifacts(self, name: str, branch: str, at: str) -> tuple[list[dict[str, Any]], list[str]]:
        """The nodes, and the reasons to doubt that they are all.

        Each page begins with the last node of the one before. Otherwise one artifact that goes
        and another that comes between two pages would hide a third, with the count unchanged.
        """
        nodes: list[Any] = []
        problems: list[str] = []
        counts = set()
        while True:
            overlap = nodes[-1:]
            variables = {"name": name, "offset": len(nodes) - len(overlap), "limit": PAGE}
            try:
                count, page = self._page(branch, at, variables, problems)
            except Failure as error:
                if not nodes or isinstance(error, Overloaded):
                    raise
                problems.append(str(error))
                break
            counts.add(count)
            if len(counts) > 1 or list(map(_id, page[: len(overlap)])) != list(map(_id, overlap)):
                problems.append("Infrahub's listing changed while it was read")
                break
            nodes += page[len(overlap) :]
            if len(nodes) >= count or len(page) <= len(overlap) or len(nodes) > 100 * PAGE:
                break
        unique = {_id(node): node for node in nodes if _id(node)}
        if not problems and len(unique) != count:
            problems.append(f"Infrahub counted {count} artifacts but listed {len(unique)}")
        return list(unique.values()), list(dict.fromkeys(problems))

    def download(self, storage_id: str, most: int) -> bytes:
        path = f"/api/storage/object/{quote(storage_id, safe='')}"
        return self._request("the download", "GET", path, most=most).body

    def log_out(self) -> None:
        """Infrahub stores a node for each login, and only a logout deletes it."""
        if self._login and self._headers:
            with suppress(Failure):  # the poll's result holds all the same
                self._server.request("POST", "/api/auth/logout", self._headers)

    def _page(
        self, branch: str, at: str, variables: dict[str, Any], problems: list[str]
    ) -> tuple[int, list[Any]]:
        answer = self._request(
            "the listing",
            "POST",
            f"/graphql/{quote(branch, safe='')}",
            body={"query": QUERY, "variables": variables},
            query={"at": _moment(at)} if at not in ("", "now") else None,
        )
        errors = _errors(answer)
        match answer.object:
            case {"data": {"CoreArtifact": {"count": int(count), "edges": list(edges)}}}:
                if errors:
                    problems.append(f"Infrahub's listing is partial: {errors}")
                return count, [edge.get("node") if isinstance(edge, dict) else 0 for edge in edges]
        raise Failure(f"the listing failed: {errors or 'the answer is not from a GraphQL API'}")

    def _request(self, what: str, method: str, path: str, **options: Any) -> Answer:
        headers = self._logged_in(unless={})
        answer = self._send(method, path, headers, **options)
        if answer.status == 401 and self._login:  # the token has expired
            answer = self._send(method, path, self._logged_in(unless=headers), **options)
        return _successful(answer, what)

    def _logged_in(self, unless: Mapping[str, str]) -> Mapping[str, str]:
        """The present headers, unless they are those, and then the ones of a new login."""
        with self._logging_in:
            if self._login and self._headers == unless:
                self._log_in()
            return self._headers

    def _log_in(self) -> None:
        answer = self._send("POST", "/api/auth/login", {}, body=self._login)
        answer = _successful(answer, "the login")
        if not (token := answer.object.get("access_token")):
            raise Failure("the login failed: the answer has no access_token")
        self._headers = {"Authorization": f"Bearer {checked_token(token, 'the access_token')}"}

    def _send(self, method: str, path: str, headers: Mapping[str, str], **options: Any) -> Answer:
        while True:
            with self._pausing:
                pass
            answer = self._server.request(method, path, headers, **options)
            if answer.status != 429:
                return answer
            pause = max(answer.retry_after, 1)
            with self._pausing:
                if pause > self._patience:
                    raise Overloaded(pause)
                self._patience -= pause
                time.sleep(pause)


def _id(node: Any) -> str | None:
    return node["id"] if isinstance(node, dict) and isinstance(node.get("id"), str) else None


def _moment(date: str) -> str:
    """Infrahub reads a span as so long ago, but knows no days. It checks other forms itself."""
    if not (span := re.fullmatch(r"(?:now)?-?((?:[0-9]{1,9}[wdhms])+)", date)):
        return date
    return f"{sum(int(n) * _UNITS[unit] for n, unit in re.findall('([0-9]+)(.)', span[1]))}s"


def _successful(answer: Answer, what: str) -> Answer:
    if answer.status == 200:
        return answer
    cause = _errors(answer) or "no cause was given"
    if 300 <= answer.status < 400:
        target = answer.headers.get("Location", "")[:200]
        cause = f"a redirect to {target} is not followed. Put the final address in infrahubAPIURL"
    raise Failure(f"{what} failed with HTTP {answer.status}: {cause}")


def _errors(answer: Answer) -> str:
    """They come as objects with a message, or as plain strings."""
    errors = answer.object.get("errors") or []
    items = errors if isinstance(errors, list) else [errors]
    return "; ".join(str(e.get("message") if isinstance(e, dict) else e) for e in items)[:500]
