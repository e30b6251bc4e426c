"""Answers a read by name from a list, for a run whose roles allow only the list.

ansible-operator answers such reads from its informers' caches, so its projects' roles often lack
`get`. Here the list is made at once, as the same user, and so shows nothing that they cannot see.
"""

from multidict import CIMultiDict

from statebook.kube.client.api import JSON, Api, ApiError, encode
from statebook.kube.nesting import may_be_partial
from statebook.kube.proxy.calls import Answer, Call
from statebook.kube.proxy.owner_injection import Send
from statebook.kube.resources import Object, Ref


def read_by_name(call: Call) -> Ref | None:
    """The object that a call asks for. Its /status holds all of it, and no more."""
    target = call.target
    if target and target.name and call.method == "GET" and not call.is_stream:
        return target.ref() if target.subresource in (None, "status") else None
    return None


async def send_or_list(api: Api, send: Send, call: Call) -> Answer:
    answer, ref = await send(call), read_by_name(call)
    if answer.status != 403 or ref is None:
        return answer
    try:
        obj = await api.with_headers(call.impersonation).get(ref)
    except ApiError as error:
        if error.status != 403:
            raise
        return answer
    if may_be_partial(obj):  # the playbook might write it back
        return answer
    headers = CIMultiDict({"Content-Type": JSON})
    return Answer(200 if obj else 404, headers, encode(obj or _not_found(ref)))


def _not_found(ref: Ref) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": 404,
        "reason": "NotFound",
        "message": f'{ref.resource} "{ref.name}" not found',
        "details": {"name": ref.name, "group": ref.resource.group, "kind": ref.resource.plural},
    }
