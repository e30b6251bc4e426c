"""Changes the metadata of an object that others may be writing at the same time."""

from collections.abc import Callable, Container

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref

_TRIES = 8


async def patch_metadata(
    api: Api, ref: Ref, obj: Object, change: Callable[[Object], Object]
) -> bool:
    """After a conflict, `change` is asked again with the object as it then is.

    Returns False, with nothing written, if another object has taken the name of `obj`.
    """
    for tries_left in reversed(range(_TRIES)):
        if not (metadata := change(obj)):
            break
        metadata["resourceVersion"] = obj["metadata"]["resourceVersion"]
        try:
            await api.merge(ref, {"metadata": metadata})
            break
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
        if (live := await api.get(ref)) is None:
            break
        if live["metadata"]["uid"] != obj["metadata"]["uid"]:
            return False
        obj = live
    return True


async def patch_version(api: Api, ref: Ref, obj: Object, metadata: Object) -> Object:
    """Only on this very version of `obj`. A conflict is an ApiError with status 409."""
    version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
    return await api.merge(ref, {"metadata": metadata | version})


async def remove_finalizers(api: Api, ref: Ref, obj: Object, names: Container[str]) -> bool:
    def without(live: Object) -> Object:
        return {
            "finalizers": [n for n in live["metadata"].get("finalizers") or () if n not in names]
        }

    return await patch_metadata(api, ref, obj, without)
