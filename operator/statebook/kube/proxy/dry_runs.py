"""Improves two of the API server's answers to dry runs, so that a preview can show more.

- Playbooks often make a namespace and then fill it. In a preview it does not exist, so each
  creation in it would fail. Those are answered with the object as it was sent. The server has by
  then authorized the request, but not validated it, which shows in the object's lack of a uid.
- The answer to a deletion may not say which namespace it was in. That is added.
"""

from dataclasses import replace

from multidict import CIMultiDict

from statebook.kube.client.api import JSON, encode
from statebook.kube.proxy import protobuf
from statebook.kube.proxy.bodies import read_json, read_sent
from statebook.kube.proxy.calls import Answer, Call
from statebook.kube.proxy.owner_injection import Send
from statebook.kube.resources import Resource

_NAMESPACES = Resource("v1", "namespaces")


class DryRuns:
    def __init__(self, send: Send, planned_namespaces: set[str]) -> None:
        """It adds to `planned_namespaces`, which the playbooks of one preview share."""
        self._send, self._planned = send, planned_namespaces

    async def send(self, call: Call) -> Answer:
        answer, target = await self._send(call), call.target
        if target is None or target.subresource or call.method == "GET":
            return answer
        if target.resource == _NAMESPACES and answer.status == 201 and answer.stored:
            self._planned.add(answer.stored["metadata"]["name"])
        status = read_json(answer.body)
        details = status.get("details") if isinstance(status, dict) else None
        if not (target.namespace and isinstance(details, dict) and status.get("kind") == "Status"):
            return answer
        if call.method == "DELETE" and answer.status < 300:
            details["namespace"] = target.namespace
            return replace(answer, body=encode(status))
        lacks_namespace = answer.status == 404 and details.get("kind") == _NAMESPACES.plural
        creates = call.method == "POST" or call.is_apply
        if creates and lacks_namespace and target.namespace in self._planned:
            return _as_sent(call, target.namespace) or answer
        return answer


def _as_sent(call: Call, namespace: str) -> Answer | None:
    if (sent := read_sent(call.body)) is None:
        return None
    if call.body.startswith(protobuf.MAGIC):
        return Answer(201, CIMultiDict({"Content-Type": call.headers["Content-Type"]}), call.body)
    sent["metadata"]["namespace"] = namespace
    return Answer(201, CIMultiDict({"Content-Type": JSON}), encode(sent))
