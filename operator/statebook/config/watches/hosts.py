"""The key `hosts`: the machines that a kind's playbooks manage over SSH."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from statebook.config.ansible.layout import Layout, joined
from statebook.config.files.mistakes import Place, hint, quoted
from statebook.config.hosts import Ssh
from statebook.config.watch import Dependency
from statebook.config.watches.field_types import FieldName, Text
from statebook.config.watches.keys import Schema
from statebook.config.watches.playbook_keys import Source
from statebook.lifecycle.hosts.entries import Host, read_host, read_user
from statebook.lifecycle.hosts.values import HostRules

_FORKS = 5


def _tolerance(value: object) -> tuple[int, bool]:
    found = re.fullmatch(r"([0-9]{1,9})(%?)", str(value))
    if not found or (found[2] and int(found[1]) > 100):
        raise ValueError(f"{quoted(value)} is neither a number of hosts nor a share, such as 20%")
    return int(found[1]), bool(found[2])


def _jump(value: Any) -> Host:
    if isinstance(value, Mapping) and value.keys() & {"groups", "vars"}:
        raise ValueError("no play runs on a jump host, so it has no groups or vars")
    return read_host(value)


_Tolerance = Annotated[
    tuple[int, bool], PlainValidator(_tolerance), WithJsonSchema({"type": ["string", "integer"]})
]
_Jump = Annotated[Host, PlainValidator(_jump), WithJsonSchema({"type": ["string", "object"]})]
_User = Annotated[str, PlainValidator(read_user), WithJsonSchema({"type": "string"})]


class HostsSchema(Schema):
    """The machines of each object, which its playbooks reach over SSH as the group `targets`."""

    source: FieldName = Field(alias="from")
    """The list: a field such as spec.hosts or status.machines, or dependencies.NAME.PATH."""
    credentials: Text
    """The dependency whose Secret has ssh-privatekey or password, and known_hosts."""
    user: _User | None = None
    """For entries that name none."""
    host_keys: Literal["known", "firstUse"] = "known"
    """Whether a host that known_hosts lacks is refused, or has its first key pinned."""
    jump: _Jump | None = None
    """A host through which all others are reached: an address, or address, port and user."""
    tolerate: _Tolerance | None = None
    """How many hosts may fail in a run that succeeds, such as 2 or 20%. By default, none."""
    removed: Source | None = None
    """The playbook for hosts that leave the list."""


def build_hosts(
    given: HostsSchema, dependencies: Mapping[str, Dependency], layout: Layout, place: Place
) -> tuple[HostRules, Ssh]:
    _check_source(given.source, dependencies, place / "from")
    secret = _dependency(given.credentials, dependencies, place / "credentials")
    if secret and secret.kind != "Secret":
        (place / "credentials").report(f"{given.credentials} must be a Secret")
    elif secret and not secret.needed_for_deletion:
        (place / "credentials").report(
            f"a deletion logs in too, so {given.credentials} cannot have `neededForDeletion: false`"
        )
    forks, inventories = layout.setting("forks") or "", layout.setting("inventory") or ""
    written = (os.path.expandvars(part.strip()) for part in inventories.split(","))
    ssh = Ssh(
        given.credentials,
        given.user,
        given.host_keys == "firstUse",
        given.jump,
        forks=max(int(forks), 1) if forks.isdecimal() else _FORKS,
        inventories=tuple(str(joined(layout.root, os.path.expanduser(w))) for w in written if w),  # noqa: PTH111
        default_pipelining=not (layout.mentions("pipelining") or layout.setting("ssh_pipelining")),
        default_force_handlers=not layout.mentions("force_handlers"),
    )
    tolerate, in_percent = given.tolerate or (0, False)
    return HostRules(given.source, tolerate, in_percent, given.removed is not None), ssh


def _check_source(
    path: tuple[str, ...], dependencies: Mapping[str, Dependency], place: Place
) -> None:
    if path[0] == "dependencies" and path[2:]:
        if (found := _dependency(path[1], dependencies, place)) and found.kind == "Secret":
            place.report("the list is copied to the object's status, so it cannot be a Secret's")
    elif path[0] not in ("spec", "status") or not path[1:] or path[:2] == ("status", "statebook"):
        place.report("`from` must be a field of spec or status, or dependencies.NAME.PATH")


def _dependency(name: str, known: Mapping[str, Dependency], place: Place) -> Dependency | None:
    if name not in known:
        fix = hint(name, known) if known else "; declare it under `dependencies`"
        place.report(f"unknown dependency {quoted(name)}{fix}")
    return known.get(name)
