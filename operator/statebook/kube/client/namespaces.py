"""Tells whether a namespace is being deleted, without the right to read namespaces."""

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import EVENTS


async def is_going(api: Api, namespace: str) -> bool:
    """Such a namespace takes no new object, so this tries one that every operator may create."""
    event = {"metadata": {"generateName": "probe-"}, "involvedObject": {"namespace": namespace}}
    try:
        await api.request("POST", EVENTS.path(namespace), event, params={"dryRun": "All"})
    except ApiError as error:
        if not 400 <= error.status < 429:
            raise
        return error.status == 404 or "because it is being terminated" in str(error)
    return False
