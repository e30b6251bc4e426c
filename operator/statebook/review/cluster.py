"""What a cluster lacks for a project: CRDs that keep its fields, and permissions."""

from collections.abc import Iterator, Sequence
from typing import Any

from statebook.config.crds import completed_crds, crd_of
from statebook.config.status_schema import schema_of
from statebook.config.watch import Project
from statebook.control import permissions
from statebook.errors import ConfigError
from statebook.history.complaints import INSTALL_THE_CRD
from statebook.history.installation import uses_history
from statebook.history.playbook_run import PLAYBOOK_RUNS
from statebook.kube.client.api import Api, cluster_at_hand
from statebook.kube.client.discovery import Served, discover_all, readable_crd
from statebook.kube.resources import Object
from statebook.review.findings import Finding
from statebook.service.permissions import Needs
from statebook.styles.preflight import preflight
from statebook.webhooks.options import WebhookOptions


async def review_cluster(
    project: Project, namespaces: Sequence[str], user: str | None
) -> list[Finding]:
    """Permissions are those of `user`, or else of the credentials in use."""
    async with cluster_at_hand() as api:
        name, home = project.name, api.credentials.namespace
        match (user or "").split(":"):
            case ["system", "serviceaccount", its_namespace, its_name]:
                name, home = its_name, its_namespace  # `manifests` names it after the operator
        as_user = api.with_headers({"Impersonate-User": user} if user else {})
        return await _inspect(as_user, project, namespaces, name, home)


async def _inspect(
    api: Api, project: Project, namespaces: Sequence[str], name: str, home: str
) -> list[Finding]:
    flight, crds = await preflight(api, project), _own_crds(project)
    found = list(map(Finding, flight.problems))
    for entry, served, _ in flight.entries:
        if own := crd_of(crds, entry.group, entry.kind):
            found += await _outdated(api, served, own)
    known = await discover_all(api)
    if uses_history(project) and PLAYBOOK_RUNS not in {kind.resource for kind in known}:
        lacks = "`history` needs the PlaybookRun CRD, which the cluster lacks."
        found.append(Finding(f"{lacks} {INSTALL_THE_CRD}", warning=True))
    outside = {(k.resource.group, k.resource.plural) for k in known if not k.namespaced}
    needed = Needs(flight.entries, namespaces, home).to_work(WebhookOptions(name, home), outside)
    required, optional = await permissions.find_missing(api, needed)
    found += [*map(Finding, required), *(Finding(line, warning=True) for line in optional)]
    if required or optional:
        found.append(Finding(permissions.GRANT_THEM, warning=not required))
    return found


def _own_crds(project: Project) -> list[Object]:
    try:
        return completed_crds(project)
    except ConfigError:  # the review of the files has reported it
        return []


async def _outdated(api: Api, served: Served, own: Object) -> list[Finding]:
    installed = await readable_crd(api, served.resource)
    version = served.resource.version
    ours, theirs = (set(_fields(schema_of(crd, version))) for crd in (own, installed or own))
    if not (lacking := sorted(ours - theirs, key=lambda name: (name.count("."), name))):
        return []
    return [
        Finding(
            f"the installed CRD {served.resource} lacks {', '.join(lacking[:5])}, unlike yours. "
            "Install it again: statebook crds | kubectl apply --server-side -f -",
            warning=True,
        )
    ]


def _fields(schema: Any, prefix: str = "") -> Iterator[str]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for name, inner in properties.items() if isinstance(properties, dict) else ():
        yield prefix + name
        yield from _fields(inner, f"{prefix}{name}.")
