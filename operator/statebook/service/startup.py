"""Finds the watched kinds in the cluster, or says in one message all that is in the way."""

from statebook.config.watch import Project, SdkWatch, Watch
from statebook.control.preflight import Permission, needs_of, permission_problems, schema_problems
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover
from statebook.kube.resources import LEASES
from statebook.service.guarded_metrics import ACCESS_REVIEWS, TOKEN_REVIEWS
from statebook.service.options import Options
from statebook.styles.sdk.preflight import sdk_needs


async def check_cluster(api: Api, project: Project, options: Options) -> list[Served]:
    """One for each of `watches` and then of `sdk_watches`, in their order."""
    try:
        found, problems = await _inspect(api, project, options)
    except ApiError as error:
        fix = {
            0: "Check that it is up, and that KUBECONFIG names the right one.",
            401: "The cluster refuses these credentials. Renew those in KUBECONFIG.",
        }
        raise StatebookError(f"{error}\n{fix.get(error.status, '')}".strip()) from None
    if problems:
        raise StatebookError("\n".join(dict.fromkeys(problems)))
    return found


async def _inspect(api: Api, project: Project, options: Options) -> tuple[list[Served], list[str]]:
    found, problems, needs = [], [], []
    home = api.credentials.namespace
    watches: list[Watch | SdkWatch] = [*project.watches, *project.sdk_watches]
    for watch in watches:
        try:
            found.append(served := await discover(api, watch.api_version, watch.kind))
            if isinstance(watch, SdkWatch):
                needs += sdk_needs(watch, served, options.namespaces)
            else:
                problems += await schema_problems(api, served)
                needs += needs_of(watch, served, options.namespaces, home)
        except ApiError:
            raise
        except StatebookError as error:
            problems.append(str(error))
    if options.metrics_rbac and options.metrics_address:
        needs += [
            Permission(reviews, ("create",), None) for reviews in (TOKEN_REVIEWS, ACCESS_REVIEWS)
        ]
    if options.leader_elect:
        verbs = ("get", "list", "create", "update")
        needs.append(Permission(LEASES, verbs, options.lease_namespace or home))
    return found, problems + await permission_problems(api, needs)
