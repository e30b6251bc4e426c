"""Holds a run to another user's rights, or to dry runs, whatever its playbook asks for.

Caveats
- It is the server that honours `dryRun`. An aggregated API server that ignores it does write.
- A task that names another kubeconfig never reaches the proxy.
"""

from dataclasses import dataclass, replace

from multidict import MultiDict

from statebook.kube.client.api import JSON, ApiError, encode
from statebook.kube.proxy.calls import Call

_READING = ("GET", "HEAD", "OPTIONS")
_CONNECTING = ("attach", "exec", "portforward", "proxy")
"""Subresources that reach into a pod, a service or a node. A GET is enough for that."""
_WITH_DRY_RUN = (
    "approval",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "finalize",
    "resize",
    "scale",
    "status",
    "token",
)
"""Kubernetes' own. An extension's, such as a virtual machine's `restart`, may ignore `dryRun`."""


@dataclass(frozen=True)
class Restrictions:
    user: str | None = None
    dry_run: bool = False

    def imposed_on(self, call: Call) -> Call:
        """The call to send in its place. One that cannot be restricted is refused with a 403."""
        if self.user is not None:
            call = _as_user(call, self.user)
        return _as_dry_run(call) if self.dry_run else call


def _as_user(call: Call, user: str) -> Call:
    if not user.strip():  # the server takes an empty name for no impersonation
        raise ApiError(403, "this run must act as another user, but that user has no name")
    if call.impersonation:
        raise ApiError(403, f"this run acts as {user}, and cannot impersonate anyone else")
    headers = call.headers.copy()
    headers["Impersonate-User"] = user
    return replace(call, headers=headers)


def _as_dry_run(call: Call) -> Call:
    target, reads = call.target, call.method in _READING
    subresource = target.subresource if target else None
    if subresource and (
        subresource.partition("/")[0] in _CONNECTING or (call.upgrade and subresource != "log")
    ):
        raise ApiError(403, f"this is a dry run, which cannot use {subresource}")
    if reads and (target or call.is_plain_path):
        return call
    if target is None or (subresource and subresource not in _WITH_DRY_RUN):
        raise ApiError(403, f"this is a dry run, and {call.method} {call.path} has none")
    query = MultiDict(call.query)
    query["dryRun"] = "All"
    call = replace(call, query=query)
    if call.method != "DELETE" or not call.body:
        return call
    # The server ignores the query of a DELETE that has a body. Options in protobuf are dropped.
    headers = call.headers.copy()
    headers["Content-Type"] = JSON
    return replace(call, headers=headers, body=encode({**call.delete_options, "dryRun": ["All"]}))
