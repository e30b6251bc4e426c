"""What the two kinds of review share: reading one that may be malformed, and counting decisions."""

from collections.abc import Callable
from typing import Any, TypeVar

from aiohttp import web
from prometheus_client import Counter
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from statebook.kube.nesting import decode

_DEEPEST = 200

DECISIONS = Counter(
    "statebook_webhook_decisions",
    "Answers of the webhooks: allowed, denied, converted or failed.",
    ["kind", "decision"],
)


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True)


M = TypeVar("M", bound=Message)


async def read_review(
    request: web.Request, shape: type[M], limit: int, stand_in: Callable[[str], str] = str
) -> M:
    """Raises the 4xx that a malformed or oversized review deserves.

    Where an object is nested too deeply to work on, `stand_in` makes a string of that part's JSON.
    """
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="a review is application/json")
    if (request.content_length or 0) > limit:
        raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
    try:
        body = await request.clone(client_max_size=limit).read()
        return shape.model_validate(decode(body, _DEEPEST, stand_in))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise web.HTTPBadRequest(text=f"not a review: {where}: {first['msg']}") from None
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"not a review: the body: Invalid JSON: {error}") from None
    except (ConnectionError, web.RequestPayloadError):
        raise web.HTTPBadRequest(text="not a review: the body is cut short") from None


def answer(api_version: str, kind: str, response: dict[str, Any]) -> web.Response:
    return web.json_response({"apiVersion": api_version, "kind": kind, "response": response})
