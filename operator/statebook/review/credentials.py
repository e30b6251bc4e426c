"""Checks connectionSecret and serviceAccount against the CRD and the playbooks."""

from collections.abc import Iterable, Iterator

from statebook.config.ansible.tasks import Task
from statebook.config.files.mistakes import Place
from statebook.config.status_schema import has_field
from statebook.config.watch import Watch
from statebook.config.watches.field_types import format_field_path
from statebook.execution.facts import CONNECTION
from statebook.kube.resources import Object
from statebook.lifecycle.credentials import NO_CONNECTION_SECRET
from statebook.review.findings import Finding, at


def credential_findings(watch: Watch, crd: Object, place: Place) -> Iterator[Finding]:
    keys = {"connectionSecret": watch.connection_secret, "serviceAccount": watch.service_account}
    for key, given in keys.items():
        if given and given.name_from and not has_field(crd, watch.version, given.name_from):
            yield Finding(
                f"the CRD of {watch.kind} has no field {format_field_path(given.name_from)}; "
                "correct `nameFrom`, or add the field to the schema",
                at(place / key / "nameFrom"),
            )
    account = watch.service_account
    if account and account.name_from and crd["spec"].get("scope") == "Cluster":
        yield Finding(
            f"{watch.kind} is cluster-scoped, so its objects cannot choose an account; "
            "name one of the operator's namespace under `default`",
            at(place / "serviceAccount" / "nameFrom"),
        )


def connection_findings(watch: Watch, tasks: Iterable[Task]) -> Iterator[Finding]:
    for task in () if watch.connection_secret else tasks:
        if task.facts.get(CONNECTION):
            # Kinds that share a task may each set other facts.
            yield Finding(NO_CONNECTION_SECRET, task.where, warning=task.conditional)
