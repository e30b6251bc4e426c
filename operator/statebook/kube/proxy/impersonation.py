"""Keeps a run within the rights of the user that the operator's kubeconfig impersonates.

The API server takes one impersonation for a request, and checks it against the real user. So a
run's own would replace the kubeconfig's, and could reach whatever the real user may. The proxy
therefore asks first whether the impersonated user would be allowed it.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Resource

_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")
_ACCOUNT = re.compile(r"system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)")


async def require_allowed(api: Api, impersonation: Mapping[str, str]) -> None:
    if not api.credentials.impersonates:
        return
    for header, name in impersonation.items():
        attributes = {"verb": "impersonate", "name": name} | _subject(header.lower(), name)
        review = {"metadata": {}, "spec": {"resourceAttributes": attributes}}
        if not (await api.create(_REVIEWS, review))["status"]["allowed"]:
            acting = 'the user under "as" in the operator\'s kubeconfig'
            raise ApiError(403, f'{acting} cannot impersonate "{name}"')


def _subject(header: str, name: str) -> dict[str, str]:
    """The resource on which the API server asks for the verb `impersonate`."""
    part = header.removeprefix("impersonate-")
    if part == "user" and (account := _ACCOUNT.fullmatch(name)):
        return {"resource": "serviceaccounts", "namespace": account[1], "name": account[2]}
    if part in ("user", "group"):
        return {"resource": f"{part}s"}
    if part == "uid":
        return {"group": "authentication.k8s.io", "resource": "uids"}
    key = unquote(part.removeprefix("extra-"))
    return {"group": "authentication.k8s.io", "resource": "userextras", "subresource": key}
