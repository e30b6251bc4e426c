"""The files from which a run learns its hosts, and how to log in. hooks/targets.py reads them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from statebook.lifecycle.hosts.entries import TARGETS, Host

INVENTORY = "targets.yml"
SETTINGS = "targets.json"
KEY, PASSPHRASE, PASSWORD, KNOWN_HOSTS = "ssh-privatekey", "passphrase", "password", "known_hosts"
BECOME_PASSWORD = "become-password"
CONTACTS = "contacts"
"""Has a line `ENDPOINT` for each login."""
OFFERED, PINS = "offered", "pins"
"""Have lines `ENDPOINT FINGERPRINT`: the keys that first_use.sh has seen, and those it trusts."""

_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass(frozen=True)
class Targets:
    hosts: Mapping[str, Host]
    """By their names in the inventory."""
    credentials: Mapping[str, str] = field(repr=False)
    """The data of the Secret."""
    user: str | None = None
    jump: Host | None = None
    pinned: Mapping[str, str] | None = None
    """Fingerprints by endpoint. With None, only known_hosts is trusted."""
    tolerated: int = 0
    """While no more hosts are lost than this, a batch that is unreachable ends nothing."""
    pipelining: bool = False

    def files(self) -> dict[str, bytes]:
        secret = self.credentials
        jump = self.jump and asdict(self.jump) | {"endpoint": self.jump.endpoint}
        settings = {
            "hosts": {name: (host.address, host.port) for name, host in self.hosts.items()},
            "user": self.user,
            "jump": jump,
            "first_use": self.pinned is not None,
            "tolerated": self.tolerated,
        }
        texts = {
            INVENTORY: yaml.dump(self._inventory(), Dumper=_InventoryDumper, sort_keys=False),
            SETTINGS: json.dumps(settings),
            CONTACTS: "",
            OFFERED: "",
            PINS: pin_lines(self.pinned or {}),
            KNOWN_HOSTS: as_lines(secret.get(KNOWN_HOSTS, "")),
        }
        if secret.get(KEY):
            texts[KEY] = as_lines(secret[KEY])
        texts |= {name: secret[name] for name in (PASSPHRASE, PASSWORD) if secret.get(name)}
        return {name: text.encode() for name, text in texts.items()}

    def _inventory(self) -> dict[str, Any]:
        shared = _Data({"ansible_pipelining": True} if self.pipelining else {})
        if password := self.credentials.get(BECOME_PASSWORD):
            shared["ansible_become_password"] = password.rstrip("\r\n")
        groups: dict[str, Any] = {TARGETS: {"hosts": {}, "vars": shared}}
        for name, host in self.hosts.items():
            login = {"ansible_user": user} if (user := host.user or self.user) else {}
            variables = {**json.loads(host.vars), **login, **route(host.address, host.port)}
            groups[TARGETS]["hosts"][name] = _Data(variables)
            for group in host.groups:
                groups.setdefault(group, {"hosts": {}})["hosts"][name] = None
        return groups


def route(address: str, port: int) -> dict[str, object]:
    """The variables that say where a host is."""
    return {"ansible_connection": "ssh", "ansible_host": address, "ansible_port": port}


def pin_lines(keys: Mapping[str, str]) -> str:
    return "".join(f"{endpoint} {key}\n" for endpoint, key in keys.items())


def as_lines(text: str) -> str:
    """ssh takes a key for invalid if it has lost its last newline, or has Windows' line ends."""
    return text.replace("\r\n", "\n").strip() + "\n"


class _Data(dict[str, Any]):
    """Variables whose text Ansible must never evaluate."""


class _InventoryDumper(_Dumper):  # type: ignore[misc]
    def represent_data_mapping(self, value: _Data) -> Any:
        # ansible-core 2.18 reads what is nested in an !unsafe mapping as empty, unless it is too.
        return self.represent_mapping("!unsafe", {k: _nested(v) for k, v in value.items()})

    def represent_data_list(self, value: tuple[Any, ...]) -> Any:
        return self.represent_sequence("!unsafe", [_nested(item) for item in value])

    def ignore_aliases(self, data: object) -> bool:
        return True


def _nested(value: Any) -> Any:
    if isinstance(value, dict):
        return _Data(value)
    return tuple(value) if isinstance(value, list) else value


_InventoryDumper.add_representer(_Data, _InventoryDumper.represent_data_mapping)
_InventoryDumper.add_representer(tuple, _InventoryDumper.represent_data_list)
