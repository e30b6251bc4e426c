"""The collection's Kubernetes client, as the administrator of a local API server."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from statebook.collections.ansible_collections.statebook.core.plugins.module_utils import (
    cluster_api,
    sync_failure,
    sync_http,
)
from statebook.errors import StatebookError

Object = cluster_api.Object
Resource = cluster_api.Resource
APPLY = cluster_api.APPLY


class ApiError(cluster_api.ApiError, StatebookError):
    """A refusal by the API server, or no answer at all: then `status` is 0."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, f"{message} (HTTP {status})" if status else message)
        self.message = message


class Api(cluster_api.Cluster):
    """Every failure is an `ApiError`. Proxy settings are ignored, as they never suit loopback."""

    def __init__(self, url: str, token: str, certificate: Path) -> None:
        tls = ssl.create_default_context(cafile=certificate)
        server = sync_http.Server(url, 70, tls, use_proxy=False)
        # The user agent names the field manager of a patch, which must not be the operator's.
        headers = {"Authorization": f"Bearer {token}", "User-Agent": "statebook-client"}
        super().__init__(server, headers)

    def request(self, *request: Any, **options: Any) -> Any:
        with _as_api_error():
            return super().request(*request, **options)

    def watch(self, path: str, params: Mapping[str, object]) -> Iterator[tuple[str, Object]]:
        with _as_api_error():
            yield from super().watch(path, params)

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path)
        except ApiError:
            return False
        return True


@contextmanager
def _as_api_error() -> Iterator[None]:
    try:
        yield
    except cluster_api.ApiError as error:
        raise ApiError(error.status, str(error)) from None
    except sync_failure.Failure as error:
        raise ApiError(0, f"no answer: {error}") from None
