"""Finds the watched kinds in the cluster, or says in one message all that is in the way."""

import logging

from statebook.config.watch import Entry, Project
from statebook.control import permissions
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served
from statebook.service.options import Options
from statebook.service.permissions import Needs
from statebook.styles.preflight import preflight
from statebook.styles.registry import environment_warnings

log = logging.getLogger(__name__)


async def check_cluster(api: Api, project: Project, options: Options) -> list[tuple[Entry, Served]]:
    """The playbooks' own permissions are left to `check --cluster`: a run names what it lacks."""
    for line in environment_warnings(project):
        log.warning("%s", line)
    try:
        found = await preflight(api, project)
        needs = Needs(found.entries, options.namespaces, api.credentials.namespace)
        required, optional = await permissions.find_missing(api, needs.to_start(project, options))
    except ApiError as error:
        raise error.with_advice() from None
    if required:
        found.problems += [*required, permissions.GRANT_THEM]
    if found.problems:
        raise StatebookError("\n".join(found.problems))
    for line in optional:
        log.warning("%s. %s", line, permissions.GRANT_THEM)
    return [(each.entry, each.served) for each in found.entries]
