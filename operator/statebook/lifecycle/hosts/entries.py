"""Reads an object's list of hosts. It is anyone's text, so only plain data gets through."""

import ipaddress
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

MOST_HOSTS = 1000
LARGEST_LIST = 300 * 1024
"""Bytes that one list may take in the record, which also has to hold the hosts that left."""
TARGETS = "targets"
LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
"""Ansible takes a host with one of these names for the machine that it runs on."""

_KEYS = ("name", "address", "port", "user", "groups", "vars")
_RESERVED_GROUPS = ("all", "ungrouped", TARGETS, *LOCAL_NAMES)
_PLAIN = re.compile(r"\w[\w.-]{0,252}", re.ASCII)
_USER = re.compile(r"\w[\w.@-]{0,127}", re.ASCII)
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):([0-9]{1,5})")
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,127}", re.ASCII)
_RESERVED_VARIABLE = re.compile(
    r"(_|ansible_|statebook|mitogen_|discovered_interpreter|inventory_(hostname|dir|file)).*"
    r"|groups|group_names|hostvars|play_hosts|playbook_dir|role_(name|names|path|uuid)|environment"
    r"|vars|omit|lookup|query|q|now|undef|range|dict|lipsum|cycler|joiner|namespace",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"\{\{|\{%|#jinja2:")


class BadHostError(ValueError):
    pass


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    port: int = 22
    user: str | None = None
    groups: tuple[str, ...] = ()
    vars: str = "{}"
    """As JSON text, in which the API server cannot drop a null or reshape a number."""

    @property
    def endpoint(self) -> str:
        """What tells one machine from another, spelt as in known_hosts."""
        return self.address if self.port == 22 else f"[{self.address}]:{self.port}"

    @property
    def size(self) -> int:
        """As the API server stores it: Go spends six bytes on each of <, > and &."""
        text = json.dumps([self.name, self.address, self.user, self.groups, self.vars])
        return len(text) + 5 * sum(map(text.count, "<>&"))


def read_hosts(listed: object, field: str) -> tuple[Host, ...]:
    """`field` names the list in errors."""
    if not isinstance(listed, list):
        raise BadHostError(f"{field} must be a list of hosts.")
    if len(listed) > MOST_HOSTS:
        raise BadHostError(f"{field} has {len(listed):,} hosts, and the limit is {MOST_HOSTS:,}.")
    hosts: dict[str, Host] = {}
    for n, entry in enumerate(listed):
        try:
            host = read_host(entry)
            if hosts.setdefault(host.name, host) is not host:
                raise BadHostError(f"the name {_shown(host.name)} is a duplicate")
        except BadHostError as error:
            raise BadHostError(f"{field}[{n}]: {error}.") from None
    if both := hosts.keys() & {group for host in hosts.values() for group in host.groups}:
        raise BadHostError(f"{field}: {_shown(min(both))} names both a host and a group.")
    if sum(host.size for host in hosts.values()) > LARGEST_LIST:
        limit = f"{LARGEST_LIST >> 10} KiB"
        raise BadHostError(f"{field} is larger than {limit}. Move what its hosts share elsewhere.")
    return tuple(hosts.values())


def read_host(entry: object) -> Host:
    if isinstance(entry, str):
        entry = {"address": entry}
    if not isinstance(entry, Mapping):
        raise BadHostError("an entry must be an address, or a mapping that has one")
    given = {key: value for key, value in entry.items() if value not in (None, "")}
    for key in given:
        if key not in _KEYS:
            near = get_close_matches(str(key), _KEYS, n=1)
            hint = f'did you mean "{near[0]}"' if near else f"an entry has {', '.join(_KEYS)}"
            raise BadHostError(f"unknown key {_shown(key)} ({hint})")
    address, port = _endpoint(given.get("address", given.get("name")), given.get("port"))
    own_name = address.replace(":", "_") + ("" if port == 22 else f"_{port}")
    name = _plain("name", given.get("name", own_name), _PLAIN)
    if name in LOCAL_NAMES:
        name = f"{name}_{port}"
    if name in _RESERVED_GROUPS:
        raise BadHostError(f"the name {_shown(name)} is reserved")
    user = read_user(given["user"]) if "user" in given else None
    groups, variables = _groups(given.get("groups", [])), _variables(given.get("vars", {}))
    return Host(name, address, port, user, groups, variables)


def read_user(value: object) -> str:
    return _plain("user", value, _USER)


def _endpoint(address: object, port: object) -> tuple[str, int]:
    if address is None:
        raise BadHostError("an entry needs an address")
    if isinstance(address, str) and port is None and (found := _WITH_PORT.fullmatch(address)):
        address, port = found[1] or found[2], found[3]
    number = "22" if port is None else str(port)
    if not (re.fullmatch(r"[0-9]{1,5}", number) and 0 < int(number) < 2**16):
        raise BadHostError(f"the port {_shown(port)} is not a number from 1 to 65535")
    # One spelling for each machine. A zone, as in fe80::1%eth0, may hold any text.
    if isinstance(address, str) and ":" in address and "%" not in address:
        try:
            return str(ipaddress.IPv6Address(address)), int(number)
        except ValueError:
            pass
    return _plain("address", address, _PLAIN).lower(), int(number)


def _groups(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise BadHostError("groups must be a list of names")
    for group in value:
        if _plain("group", group, _PLAIN) in _RESERVED_GROUPS:
            raise BadHostError(f"the group {_shown(group)} is reserved")
    return tuple(dict.fromkeys(value))


def _variables(value: object) -> str:
    if not isinstance(value, Mapping):
        raise BadHostError("vars must be a mapping")
    for name, content in value.items():
        if not (isinstance(name, str) and _VARIABLE.fullmatch(name)):
            raise BadHostError(f"{_shown(name)} cannot name a variable")
        if _RESERVED_VARIABLE.fullmatch(name):
            raise BadHostError(f"the variable {name} is reserved")
        for text in _texts(content):
            if _TEMPLATE.search(text):
                raise BadHostError(f"the variable {name} holds a Jinja expression")
            if text.startswith("__ansible_"):  # Ansible would take the mapping for an object
                raise BadHostError(f"the variable {name} holds {_shown(text)}, which is reserved")
    return json.dumps(value, separators=(",", ":"), sort_keys=True, default=str)


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    for each in waiting:
        if isinstance(each, str):
            yield each
        elif isinstance(each, Mapping):
            waiting += [*each, *each.values()]
        elif isinstance(each, list):
            waiting += each


def _plain(what: str, value: object, pattern: re.Pattern[str]) -> str:
    if not (isinstance(value, str) and pattern.fullmatch(value)):
        raise BadHostError(f"the {what} {_shown(value)} is not a plain name")
    return value


def _shown(value: object) -> str:
    text = json.dumps(value, default=str)
    return text if len(text) <= 80 else f"{text[:77]}..."
