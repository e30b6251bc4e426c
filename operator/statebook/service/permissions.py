"""Adds up the permissions that an operator needs. A new part goes here, and nowhere else.

| part                  | `manifests` grants | `check --cluster` reports | start-up checks |
|-----------------------|--------------------|---------------------------|-----------------|
| styles, dependencies  | yes                | yes                       | yes             |
| history, playbooks    | yes                | yes                       | on first use    |
| webhooks              | yes                | yes                       | on first use    |
| election              | yes                | no: it depends on a flag  | with its flag   |
| the approval policy   | yes                | no: it may not be in use  | no              |
| authenticated metrics | no                 | no: it depends on a flag  | with its flag   |
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from statebook.config.watch import Project
from statebook.control import permissions
from statebook.control.permissions import APPROVE_VERB, Permission, permissions_on
from statebook.kube.resources import CRDS, SECRETS
from statebook.service.options import Options
from statebook.styles.preflight import Located
from statebook.styles.registry import style_of
from statebook.styles.states.dependency_kinds import dependency_permissions
from statebook.webhooks.manifests import CONFIGURATIONS
from statebook.webhooks.options import WebhookOptions


@dataclass(frozen=True)
class Needs:
    entries: Sequence[Located]
    namespaces: Sequence[str]
    """Those watched. Empty means all."""
    home: str
    """The operator's own namespace."""

    def to_start(self, project: Project, options: Options) -> Iterator[Permission]:
        yield from self._to_reconcile()
        if options.metrics_rbac and options.metrics_address:
            yield from permissions.for_metrics_rbac(required=not project.sdk_watches)
        if not options.leader_elect:
            return
        namespace = options.lease_namespace or self.home
        if project.sdk_watches and options.shard.count == 1:
            # Roles that were written for ansible-operator need not let it list Leases.
            yield from permissions.for_one_lease(namespace, options.name)
        else:
            yield from permissions.for_leader_election(namespace)

    def to_work(
        self, webhooks: WebhookOptions, cluster_scoped: Container[tuple[str, str]]
    ) -> Iterator[Permission]:
        """All that a single replica uses."""
        yield from self._to_reconcile()
        for entry, served, _ in self.entries:
            namespaced, watched = served.namespaced, self.namespaces
            yield from permissions.for_history(entry, namespaced, watched, self.home)
            yield from permissions.for_playbooks(entry, namespaced, watched, cluster_scoped)
        yield from for_webhooks(self.entries, webhooks)

    def to_deploy(
        self, webhooks: WebhookOptions, cluster_scoped: Container[tuple[str, str]]
    ) -> Iterator[Permission]:
        yield from self.to_work(webhooks, cluster_scoped)
        yield from permissions.for_leader_election(self.home)
        for entry, served, _ in self.entries:
            if (watch := style_of(entry).lifecycle) and watch.rules.approval:
                # To write the record under any account's name. It lets nobody approve a plan.
                places = self.namespaces if served.namespaced else ()
                yield from permissions_on(served.resource, [APPROVE_VERB], places, "status")

    def _to_reconcile(self) -> Iterator[Permission]:
        for entry, served, kinds in self.entries:
            style = style_of(entry)
            yield from style.permissions(served, self.namespaces, self.home)
            if watch := style.lifecycle:
                yield from dependency_permissions(watch, served, kinds, self.namespaces, self.home)


def for_webhooks(entries: Sequence[Located], options: WebhookOptions) -> Iterator[Permission]:
    """Only a conversion's are required: flags can turn guards off, or mount a certificate."""
    serves = False
    for entry, served, _ in entries:
        if not (watch := style_of(entry).lifecycle):
            continue
        crd = str(served.resource)
        if watch.rules.guards:
            # Creating by an apply is authorized with the object's name; by a POST it is not.
            verbs = ["get", "create", "patch", "delete"] if options.admission else ["delete"]
            name = options.configuration_name
            yield from permissions_on(CONFIGURATIONS, verbs, (), name=name, required=False)
        if watch.converts or (watch.rules.guards and options.admission):
            verbs = ["get", "patch"] if watch.converts else ["get"]
            yield from permissions_on(CRDS, verbs, (), name=crd, required=watch.converts)
            serves = True
    if serves and not options.cert_dir:
        home, name = [options.namespace], options.secret_name
        yield from permissions_on(SECRETS, ("get", "update"), home, name=name, required=False)
        yield from permissions_on(SECRETS, ("create",), home, required=False)
