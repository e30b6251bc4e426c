"""Synchronous HTTP to a local API server. It ignores proxy settings, which never suit loopback."""

import json
import ssl
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from statebook.errors import StatebookError

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"


class ApiError(StatebookError):
    """A refusal by the API server, or no answer at all: then `status` is 0."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})" if status else message)
        self.status = status
        self.message = message


class Api:
    def __init__(self, url: str, token: str, certificate: Path) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        context = ssl.create_default_context(cafile=certificate)
        self._pool = urllib3.PoolManager(ssl_context=context, maxsize=16, retries=False, timeout=70)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The decoded answer, or `ApiError`. A PATCH is a merge patch unless headers differ."""
        content_type = MERGE_PATCH if method == "PATCH" else "application/json"
        try:
            response = self._pool.request(
                method,
                self._address(path, params),
                body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
                headers={**self._headers, "Content-Type": content_type, **(headers or {})},
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"no answer from {self.url}: {error}") from None
        return _decoded(response)

    def watch(self, path: str, params: Mapping[str, object]) -> Iterator[tuple[str, Object]]:
        """Each event's type and object, until the server ends the stream."""
        address = self._address(path, {**params, "watch": "true"})
        try:
            response = self._pool.request(
                "GET", address, headers=self._headers, preload_content=False
            )
            try:
                if response.status != 200:
                    _decoded(response)
                for line in response:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"lost the watch on {self.url}: {error}") from None

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path)
        except ApiError:
            return False
        return True

    def close(self) -> None:
        self._pool.clear()

    def _address(self, path: str, params: Mapping[str, object] | None) -> str:
        return f"{self.url}{path}?{urlencode(params)}" if params else f"{self.url}{path}"


def _decoded(response: urllib3.BaseHTTPResponse) -> Any:
    is_json = "json" in response.headers.get("Content-Type", "")
    answer: Any = response.json() if is_json else response.data.decode(errors="replace")
    if response.status >= 400:
        raise ApiError(response.status, answer.get("message", "") if is_json else answer.strip())
    return answer
