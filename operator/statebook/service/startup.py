"""Finds the watched kinds in the cluster, or says in one message all that is in the way."""

import logging

from statebook.config.watch import Entry, Project
from statebook.control import permissions
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served
from statebook.service.options import Options
from statebook.styles.preflight import preflight
from statebook.styles.registry import environment_warnings

log = logging.getLogger(__name__)


async def check_cluster(api: Api, project: Project, options: Options) -> list[tuple[Entry, Served]]:
    """The playbooks' own permissions are left to `check --cluster`: a run names what it lacks."""
    for line in environment_warnings(project):
        log.warning("%s", line)
    home = api.credentials.namespace
    try:
        found = await preflight(api, project, options.namespaces, home)
        if options.metrics_rbac and options.metrics_address:
            found.permissions += permissions.for_metrics_rbac(required=not project.sdk_watches)
        if options.leader_elect:
            found.permissions += _for_election(project, options, options.lease_namespace or home)
        required, optional = await permissions.find_missing(api, found.permissions)
    except ApiError as error:
        raise error.with_advice() from None
    if required:
        found.problems += [*required, permissions.GRANT_THEM]
    if found.problems:
        raise StatebookError("\n".join(found.problems))
    for line in optional:
        log.warning("%s. %s", line, permissions.GRANT_THEM)
    return found.kinds


def _for_election(
    project: Project, options: Options, namespace: str
) -> list[permissions.Permission]:
    """Roles that were written for ansible-operator need not let it list Leases."""
    if project.sdk_watches and options.shard.count == 1:
        return permissions.for_one_lease(namespace, options.name)
    return permissions.for_leader_election(namespace)
