"""The key `hosts`: the machines that a kind's playbooks manage over SSH."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from statebook.config.files.mistakes import quoted
from statebook.config.watches.field_types import FieldName, Text
from statebook.config.watches.keys import Schema
from statebook.config.watches.playbook_keys import Source
from statebook.lifecycle.hosts.entries import Host, read_host, read_user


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
