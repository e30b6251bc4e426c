"""All that is written to an object: conditions, one finalizer, and after a cancel one annotation.

Each write lands only on the very version that it was worked out from, so what a playbook or anyone
else wrote in between survives. Each returns the object as written.
"""

from statebook.history.cancellation import ANNOTATION, Cancellation
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref, finalizers
from statebook.styles.sdk.conditions import Conditions, stored


async def write_conditions(api: Api, ref: Ref, obj: Object, conditions: Conditions) -> Object:
    if conditions == stored(obj):
        return obj
    return await api.amend(ref, obj, {"status": {"conditions": conditions}}, "status")


async def write_finalizer(api: Api, ref: Ref, obj: Object, name: str, present: bool) -> Object:
    if (name in finalizers(obj)) == present:
        return obj
    names = [other for other in finalizers(obj) if other != name] + [name] * present
    return await api.amend(ref, obj, {"metadata": {"finalizers": names}})


async def write_annotation(api: Api, ref: Ref, obj: Object, wanted: Cancellation | None) -> Object:
    """The object as it is afterwards, which is unchanged if the cluster will not have that."""
    text = wanted and str(wanted)
    if (obj["metadata"].get("annotations") or {}).get(ANNOTATION) == text:
        return obj
    try:
        return await api.amend(ref, obj, {"metadata": {"annotations": {ANNOTATION: text}}})
    except ApiError as error:
        if error.status != 403 and not error.invalid:
            raise
        return obj
