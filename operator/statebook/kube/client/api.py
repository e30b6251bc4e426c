"""A small asynchronous client that speaks plain dicts. It never retries: callers know when to."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from statebook.errors import StatebookError
from statebook.kube.client.credentials import Credentials
from statebook.kube.nesting import decode, may_be_partial
from statebook.kube.resources import Object, Ref, Resource

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_DECODED_AT_ONCE = 128 * 1024
"""A larger answer could hold up the event loop, so it is decoded in a thread."""
NETWORK_ERRORS = (aiohttp.ClientError, OSError)


class ApiError(StatebookError):
    """A refusal, or with status 0 no answer at all."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    def with_advice(self) -> StatebookError:
        """For a command or a start-up that ends on this error."""
        advice = {
            0: "Check that it is up, and that KUBECONFIG names the right one.",
            401: "The cluster refuses these credentials. Renew those in KUBECONFIG.",
        }
        return StatebookError(f"{self}\n{advice.get(self.status, '')}".strip())

    @property
    def invalid(self) -> bool:
        """The body is at fault, so sending it again cannot help."""
        # The server answers 500 to an apply that does not fit the schema or the store.
        misfit = "failed to create typed patch object" in str(self)
        return self.status in (400, 422) or misfit or self.too_large

    @property
    def too_large(self) -> bool:
        causes = ("too large", "larger than max")
        return self.status == 413 or any(cause in str(self) for cause in causes)


class Api:
    def __init__(self, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        self.credentials = credentials
        self.session = session
        self._headers: Mapping[str, str] = {}

    def with_headers(self, headers: Mapping[str, str]) -> "Api":
        """The same connection, whose `request` adds these, such as those of an impersonation."""
        api = Api(self.credentials, self.session)
        api._headers = headers
        return api

    def url(self, path: str) -> URL:
        return URL(self.credentials.server + path, encoded=True)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = JSON,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Object:
        sent = CIMultiDict(headers or {})
        sent.update(self._headers)
        sent.setdefault("Accept", JSON)
        sent["Content-Type"] = content_type
        try:
            async with self.session.request(
                method,
                self.url(path),
                data=None if body is None else encode(body),
                params=params,
                headers=sent,
                allow_redirects=method == "GET",  # a write must land on the object that it names
                timeout=_TIMEOUT,
            ) as response:
                await raise_for_status(response)
                raw = await response.read()
                large = len(raw) > _DECODED_AT_ONCE
                answer: Object = await asyncio.to_thread(decode, raw) if large else decode(raw)
                return answer
        except (*NETWORK_ERRORS, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise self.unreachable(error) from error

    def unreachable(self, error: Exception) -> ApiError:
        cause = str(error) or "no answer in time"
        return ApiError(0, f"cannot reach the cluster at {self.credentials.server}: {cause}")

    async def get(self, ref: Ref, headers: Mapping[str, str] | None = None) -> Object | None:
        """The object as the store has it now, or None if there is none.

        Roles that were written for an informer's cache may allow `list` and not `get`.
        """
        try:
            return await self.request("GET", ref.path, headers=headers)
        except ApiError as error:
            if error.status == 404:
                return None
            if error.status == 403 and not headers:
                with _else_raise(error):
                    return await self._get_by_list(ref)
            raise

    async def _get_by_list(self, ref: Ref) -> Object | None:
        name = re.sub(r"[\\,=]", r"\\\g<0>", ref.name)  # a Role's name may hold a selector's syntax
        params = {"fieldSelector": f"metadata.name={name}"}
        listing = await self.request("GET", ref.resource.path(ref.namespace), params=params)
        # Items of built-in kinds lack these. An aggregated API may also ignore the selector.
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
        items = listing.get("items") or ()
        return next((kind | item for item in items if Ref.of(ref.resource, item) == ref), None)

    async def create(self, resource: Resource, obj: Object) -> Object:
        return await self.request("POST", resource.path(obj["metadata"].get("namespace")), obj)

    async def replace(self, ref: Ref, obj: Object) -> Object:
        return await self.request("PUT", ref.path, obj)

    async def apply(self, ref: Ref, obj: Object, owner: str, subresource: str = "") -> Object:
        """A forced server-side apply as field owner `owner`."""
        path = f"{ref.path}/{subresource}" if subresource else ref.path
        params = {"fieldManager": owner, "force": "true"}
        return await self.request("PATCH", path, obj, content_type=APPLY, params=params)

    async def merge(self, ref: Ref, patch: Object, subresource: str = "") -> Object:
        path = f"{ref.path}/{subresource}" if subresource else ref.path
        return await self.request("PATCH", path, patch, content_type=MERGE)

    async def amend(self, ref: Ref, obj: Object, patch: Object, subresource: str = "") -> Object:
        """A merge patch on this very version of `obj`, or an update where only that is allowed."""
        version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
        patch = {**patch, "metadata": {**patch.get("metadata", {}), **version}}
        try:
            return await self.merge(ref, patch, subresource)
        except ApiError as error:
            if error.status != 403 or may_be_partial(obj):
                raise
            path = f"{ref.path}/{subresource}" if subresource else ref.path
            with _else_raise(error):
                return await self.request("PUT", path, _patched(obj, patch))


@contextmanager
def _else_raise(first: ApiError) -> Iterator[None]:
    """If the roles refuse a second way too, the first refusal names the permission to grant."""
    try:
        yield
    except ApiError as error:
        if error.status == 405 or (error.status == 403 and "is forbidden: User" in str(error)):
            raise first from None
        raise


def _patched(value: object, patch: object) -> Any:
    """What a merge patch makes of a value."""
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    merged = old | {key: _patched(old.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in merged.items() if patch.get(key, True) is not None}


def encode(body: object) -> bytes:
    # An apply is parsed as YAML, which cannot read JSON's escaped surrogate pairs, and reads
    # some characters as line breaks or refuses them unless they are escaped.
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return (text if text.isascii() and "\x7f" not in text else text.translate(_ESCAPES)).encode(
        errors="replace"
    )


_ESCAPES = {
    code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)
}


async def raise_for_status(response: aiohttp.ClientResponse) -> None:
    if response.status < 300:
        return
    text = await response.text(errors="replace")
    try:
        status: Any = json.loads(text)
        message = str(status["message"])
    except (ValueError, KeyError, TypeError):
        message = f"{response.status} {text.strip()[:300] or response.reason}"
    wait = response.headers.get("Retry-After", "")
    raise ApiError(response.status, message, min(float(wait), 60) if wait.isdecimal() else 0)


@asynccontextmanager
async def connect(
    kubeconfig: str | Path | None = None, context: str | None = None
) -> AsyncIterator[Api]:
    """By default the cluster of KUBECONFIG, of the pod, or of ~/.kube/config."""
    credentials = Credentials(kubeconfig, context=context)
    async with credentials.session() as session:
        yield Api(credentials, session)


@asynccontextmanager
async def cluster_at_hand(
    kubeconfig: Path | None = None, context: str | None = None
) -> AsyncIterator[Api]:
    """For a person's command: an error that ends it says what to do."""
    try:
        async with connect(kubeconfig, context) as api:
            yield api
    except ApiError as error:
        raise error.with_advice() from None
