"""Checks the key `hosts`, and turns it into what the lifecycle and the runs need."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from statebook.config.ansible.layout import Layout, joined
from statebook.config.files.mistakes import Place, hint, quoted
from statebook.config.hosts import Ssh
from statebook.config.watch import Dependency, Playbook
from statebook.config.watches.hosts_schema import HostsSchema
from statebook.config.watches.schema import WatchSchema
from statebook.config.watches.states import build_playbook
from statebook.lifecycle.hosts.values import HostRules
from statebook.lifecycle.machine import DELETION_REQUESTED

_FORKS = 5


@dataclass(frozen=True)
class HostSetup:
    """What `hosts` adds to a watch, which without it is nothing."""

    allow_empty_plays: bool
    rules: HostRules | None = None
    ssh: Ssh | None = None
    removed: Playbook | None = None

    def with_fallback(self, by_state: Mapping[str, Playbook]) -> dict[str, Playbook]:
        """A deletion removes every host, so that playbook serves if it has none of its own."""
        return {**({DELETION_REQUESTED: self.removed} if self.removed else {}), **by_state}

    def with_removed(self, by_state: Mapping[str, Playbook]) -> dict[str, Playbook]:
        """All that goes into the revision."""
        return {**by_state, **({"hosts.removed": self.removed} if self.removed else {})}


def build_hosts(
    watch: WatchSchema, dependencies: Mapping[str, Dependency] | None, layout: Layout, place: Place
) -> HostSetup:
    """`dependencies` is None if they have a mistake, which would only be reported again."""
    if (given := watch.hosts) is None:
        return HostSetup(watch.allow_empty_plays)
    if dependencies is not None:
        _check_source(given.source, dependencies, place / "from")
        _check_credentials(given.credentials, dependencies, place / "credentials")
    tolerate, in_percent = given.tolerate or (0, False)
    removed = None
    if given.removed:
        removed = build_playbook(given.removed, watch.timeout, layout, place / "removed")
    return HostSetup(
        watch.allow_empty_plays or "allow_empty_plays" not in watch.model_fields_set,
        HostRules(given.source, tolerate, in_percent, cleans_up=removed is not None),
        _ssh(given, layout),
        removed,
    )


def _ssh(given: HostsSchema, layout: Layout) -> Ssh:
    forks, inventories = layout.setting("forks") or "", layout.setting("inventory") or ""
    paths = (os.path.expandvars(part.strip()) for part in inventories.split(","))
    return Ssh(
        given.credentials,
        given.user,
        given.host_keys == "firstUse",
        given.jump,
        forks=max(int(forks), 1) if forks.isdecimal() else _FORKS,
        inventories=tuple(str(joined(layout.root, os.path.expanduser(p))) for p in paths if p),  # noqa: PTH111
        default_pipelining=not (layout.mentions("pipelining") or layout.setting("ssh_pipelining")),
        default_force_handlers=not layout.mentions("force_handlers"),
    )


def _check_credentials(name: str, dependencies: Mapping[str, Dependency], place: Place) -> None:
    secret = _dependency(name, dependencies, place)
    if secret and secret.kind != "Secret":
        place.report(f"{name} must be a Secret")
    elif secret and not secret.needed_for_deletion:
        place.report(f"a deletion logs in too, so {name} cannot have `neededForDeletion: false`")


def _check_source(
    path: tuple[str, ...], dependencies: Mapping[str, Dependency], place: Place
) -> None:
    if path[0] == "dependencies" and path[2:]:
        if (found := _dependency(path[1], dependencies, place)) is None:
            return
        field = ("data", *path[2:]) if found.holds_data else path[2:]
        if found.kind == "Secret":
            place.report("the list is copied to the object's status, so it cannot be a Secret's")
        elif found.fields and not any(field[: len(each)] == each for each in found.fields):
            place.report(
                f"a change to the list would run nothing; add it to the `fields` of {path[1]}"
            )
    elif path[0] not in ("spec", "status") or not path[1:] or path[:2] == ("status", "statebook"):
        place.report("`from` must be a field of spec or status, or dependencies.NAME.PATH")


def _dependency(name: str, known: Mapping[str, Dependency], place: Place) -> Dependency | None:
    if name not in known:
        fix = hint(name, known) if known else "; declare it under `dependencies`"
        place.report(f"unknown dependency {quoted(name)}{fix}")
    return known.get(name)
