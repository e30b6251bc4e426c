"""Observes an object's service account, connection Secret and vault password."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from statebook.config.watch import Watch
from statebook.control.permissions import GRANT_THEM, READ, Permission, permissions_on
from statebook.kube.children import content_digest, ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.namespaces import is_going
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import SECRETS, Object, Ref, Resource
from statebook.lifecycle import credentials as rules
from statebook.lifecycle.machine import DELETION_REQUESTED
from statebook.lifecycle.observation import Context, Drift, MissingDependency, Observation
from statebook.lifecycle.record import Child
from statebook.styles.states.connection_secret import (
    Connection,
    free,
    is_held,
    is_ours,
    secret_ref,
)

ACCOUNTS = Resource("v1", "serviceaccounts")
NOBODY = ""
"""A user for whom the proxy refuses every request."""


@dataclass(frozen=True)
class RunCredentials:
    user: str | None = None
    """Whom the run acts as. None is the operator."""
    connection: Connection | None = None
    vault_password: str | None = field(default=None, repr=False)
    missing: tuple[MissingDependency, ...] = ()
    drifts: tuple[Drift, ...] = ()
    compared: frozenset[Child] = frozenset()
    """The connection Secrets. Only the read that a run is given may say whether they drifted."""

    def acting(self, api: Api) -> Api:
        """For reading children, which shows no more than the run itself could see."""
        return api.with_headers({"Impersonate-User": self.user}) if self.user else api

    def with_connection(self, values: Mapping[str, str | None]) -> "RunCredentials":
        return replace(self, connection=self.connection and self.connection.with_values(values))

    def added_to(self, context: Context) -> Context:
        if self.user == NOBODY:  # then they were read with the operator's rights
            context = replace(context, drifts=())
        return replace(
            context,
            missing=context.missing + self.missing,
            drifts=self.drifts + tuple(d for d in context.drifts if d.child not in self.compared),
            connection_secrets=self.connection.names if self.connection else None,
        )


def credential_permissions(watch: Watch, places: Sequence[str]) -> Iterator[Permission]:
    if watch.connection_secret:
        # Not required, since it may be that no object asks for one. One that does says so.
        verbs = (*READ, "create", "patch", "delete")
        yield from permissions_on(SECRETS, verbs, places, required=False)
    if account := watch.service_account:
        only = "" if account.name_from else account.default or ""
        yield from permissions_on(ACCOUNTS, READ, places)
        yield from permissions_on(ACCOUNTS, ("impersonate",), places, name=only)


def credential_refs(api: Api, watch: Watch, owner: Owner, seen: Observation) -> list[Ref]:
    """What `read_credentials` reads, so that a change to it can wake the object."""
    refs = [secret_ref(api, owner, name) for name in connection_names(watch, seen)]
    account = _account(api, watch, owner, seen)
    return [*refs, account] if isinstance(account, Ref) else refs


def connection_names(watch: Watch, seen: Observation) -> list[str]:
    """Every Secret that may be the object's, even if its record was lost."""
    names = (*seen.record.connection_secrets, _wanted_secret(watch, seen))
    return [name for name in dict.fromkeys(names) if isinstance(name, str)]


async def read_credentials(
    api: Api,
    watch: Watch,
    owner: Owner,
    seen: Observation,
    dependencies: Mapping[str, Mapping[str, Any]],
    may_write: bool,
) -> RunCredentials:
    found = RunCredentials()
    if watch.connection_secret:
        try:
            found = await _read_connection(api, watch, owner, seen, may_write)
        except ApiError as error:
            if error.status != 403 or not may_write:
                raise
            problem = f"Cannot use the connection Secret: {error}. {GRANT_THEM}"
            keeps = watch.connection_secret.keep_for_deletion
            lack = MissingDependency(problem, keeps, needs_edit=True)
            found = RunCredentials(connection=Connection(), missing=(lack,))
    if watch.service_account:
        user = await _read_account(api, watch, owner, seen)
        if isinstance(user, MissingDependency):
            found = replace(found, user=NOBODY, missing=(*found.missing, user))
        else:
            found = replace(found, user=user)
    if (vault := watch.vault_password) and vault.dependency in dependencies:
        if password := dependencies[vault.dependency].get(vault.key, "").strip():
            return replace(found, vault_password=password)
        lack = MissingDependency(
            f'Waiting for the vault password, "{vault.key}" in the dependency {vault.dependency}.',
            watch.dependencies[vault.dependency].needed_for_deletion,
        )
        found = replace(found, missing=(*found.missing, lack))
    return found


def _account(
    api: Api, watch: Watch, owner: Owner, seen: Observation
) -> Ref | MissingDependency | None:
    if (account := watch.service_account) is None:
        return None
    # A cluster-scoped object must not choose among the accounts beside the operator's own.
    path = account.name_from if owner.ref.namespace else None
    name = rules.name_in(seen.object, path, account.default, "ServiceAccount")
    if isinstance(name, str):
        return Ref(ACCOUNTS, owner.ref.namespace or api.credentials.namespace, name)
    return name or rules.unnamed_account(path)


async def _read_account(
    api: Api, watch: Watch, owner: Owner, seen: Observation
) -> str | MissingDependency:
    """The API server would impersonate an account that does not exist, with its old bindings."""
    ref = _account(api, watch, owner, seen)
    assert ref is not None
    if isinstance(ref, MissingDependency):
        return ref
    if await api.get(ref):
        return f"system:serviceaccount:{ref.namespace}:{ref.name}"
    going = seen.deleting and await is_going(api, ref.namespace or "")
    return rules.missing_account(ref.name, ref.namespace or "", going)


def _wanted_secret(watch: Watch, seen: Observation) -> str | MissingDependency | None:
    if (declared := watch.connection_secret) is None:
        return None
    default = declared.suffix and seen.object["metadata"]["name"] + declared.suffix
    return rules.name_in(seen.object, declared.name_from, default, "Secret")


async def _read_connection(
    api: Api, watch: Watch, owner: Owner, seen: Observation, may_write: bool
) -> RunCredentials:
    assert watch.connection_secret
    wanted, ours = _wanted_secret(watch, seen), dict[str, Object]()
    for name in connection_names(watch, seen):
        secret = await api.get(ref := secret_ref(api, owner, name))
        # The finalizer is for the deletion playbook. It must not refuse a person's deletion.
        by_hand = secret and is_held(secret) and not owner.predecessor_in(secret)
        frees = secret and by_hand and may_write and not seen.deleting and is_ours(owner, secret)
        if secret and frees and not await is_going(api, ref.namespace or ""):
            secret = await free(api, secret)
        if secret and is_ours(owner, secret):
            ours[name] = secret
        elif secret and name == wanted:
            wanted = rules.foreign_secret(name, _first_owner(secret))
    missing: tuple[MissingDependency, ...] = ()
    if isinstance(wanted, MissingDependency):
        missing = (replace(wanted, needed_for_deletion=False),)
        wanted = None
    names = rules.holders(seen.record.connection_secrets, wanted, ours)
    keep = watch.connection_secret.keep_for_deletion and DELETION_REQUESTED in watch.playbooks
    connection = Connection(names, ours, keep)
    refs = {secret_ref(api, owner, name) for name in seen.record.connection_secrets}
    children = [each for each in seen.record.children if refs and ref_of(each) in refs]
    drifts = () if seen.deleting else tuple(_drifts(children, connection))
    return RunCredentials(
        connection=connection, missing=missing, drifts=drifts, compared=frozenset(children)
    )


def _drifts(children: Iterable[Child], found: Connection) -> Iterator[Drift]:
    """Also where other children are not watched, or the run's account may not read Secrets."""
    for child in children:
        secret = found.secrets.get(child.name)
        digest = content_digest(secret) if secret else None
        if digest != child.digest or child.name != found.names[-1]:
            yield Drift(child, digest)


def _first_owner(secret: Object) -> str | None:
    references = secret["metadata"].get("ownerReferences") or ()
    return next((f"{each['kind']} {each['name']}" for each in references), None)
