"""What the proxy can read in a request or an answer, at a cost that is bounded."""

import json
from typing import Any, TypeGuard

from statebook.kube.client.api import ApiError, encode
from statebook.kube.nesting import DEEPEST_READ, decode, deeper_than
from statebook.kube.proxy import protobuf
from statebook.kube.resources import Object

LARGEST_READ = 3 * 1024 * 1024
"""The API server refuses a larger object, so there is nothing in it for us."""


def read_json(body: bytes) -> Any:
    """None if it is no JSON, or too large to read."""
    try:
        return decode(body) if len(body) <= LARGEST_READ else None
    except ValueError:
        return None


def read_sent(body: bytes) -> Object | None:
    """The object in a write. Of protobuf, only its metadata.

    None for YAML, and for what is too ill-formed to touch: the server will say why.
    """
    if len(body) > LARGEST_READ:
        return None
    if body.startswith(protobuf.MAGIC):
        metadata = protobuf.read_metadata(body)
        return {"metadata": metadata} if metadata else None
    obj = _load_shallow(body)
    return obj if is_object(obj) else None


def is_object(obj: Any) -> TypeGuard[Object]:
    if not isinstance(obj, dict) or not isinstance(metadata := obj.get("metadata"), dict):
        return False
    references = metadata.get("ownerReferences") or []
    return (
        isinstance(metadata.get("annotations") or {}, dict)
        and isinstance(references, list)
        and all(isinstance(reference, dict) for reference in references)
    )


def with_metadata(body: bytes, sent: Object, change: Object) -> bytes:
    """`sent` is what `read_sent` made of `body`. `change` may add to its lists, not take away."""
    if not body.startswith(protobuf.MAGIC):
        return encode({**sent, "metadata": {**sent["metadata"], **change}})
    present = sent["metadata"]["ownerReferences"]
    references = [each for each in change.get("ownerReferences", ()) if each not in present]
    return protobuf.add_metadata(body, change.get("annotations", {}), references)


def _load_shallow(body: bytes) -> Any:
    too_deep = ApiError(
        400, f"the proxy takes no object nested more than {DEEPEST_READ} levels deep"
    )
    try:
        obj = json.loads(body)
    except ValueError:
        return None
    except RecursionError:
        raise too_deep from None
    if deeper_than(obj, DEEPEST_READ):
        raise too_deep
    return obj
