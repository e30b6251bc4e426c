"""Sees facts as Ansible stores them, because `no_log` hides them in a task's result."""

import datetime
import math
from collections.abc import Mapping, Sequence, Set
from typing import Any

from ansible.vars.manager import VariableManager

from statebook.execution.hooks import around

PREFIX = "statebook_"
MAX_SIZE = 2 * 1024 * 1024
MAX_DEPTH = 64


class Assignments:
    """Of the variables that matter to the operator, since each was last taken."""

    def __init__(self) -> None:
        self._facts: dict[tuple[str, str], object] = {}
        self._set_otherwise: set[str] = set()
        self._rescued: set[str] = set()

        @around(VariableManager, "set_nonpersistent_facts")
        def set_fact(normal: Any, manager: Any, host: str, facts: Mapping[str, object]) -> None:
            normal(manager, host, facts)
            self._facts |= {(str(host), name): facts[name] for name in _ours(facts)}
            if "ansible_failed_task" in facts:  # set just before a rescue section is entered
                self._rescued.add(host)

        @around(VariableManager, "set_host_facts")
        def module_facts(normal: Any, manager: Any, host: str, facts: Mapping[str, object]) -> None:
            normal(manager, host, facts)
            self._set_otherwise.update(_ours(facts))

        @around(VariableManager, "set_host_variable")
        def include_vars(normal: Any, manager: Any, host: str, varname: str, value: object) -> None:
            normal(manager, host, varname, value)
            self._set_otherwise.update(_ours({varname: value}))

    def take(self) -> tuple[dict[tuple[str, str], object], list[str]]:
        """What `set_fact` set, by host and name; and the names that something else tried to set.

        Those do not count, since a module's answer or an included file may be anyone's.
        """
        facts, self._facts = self._facts, {}
        ignored = sorted(self._set_otherwise - {name for _, name in facts})  # `cacheable` does both
        self._set_otherwise.clear()
        return facts, ignored

    def take_rescue(self, host: str) -> bool:
        rescued = host in self._rescued
        self._rescued.discard(host)
        return rescued


def _ours(variables: Mapping[Any, object]) -> list[str]:
    return [str(name) for name in variables if str(name).startswith(PREFIX)]


class BadFact(Exception):
    pass


class Converter:
    """Turns one fact into JSON values, and stops as soon as it is past a limit."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._size = 0

    def convert(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, datetime.date | datetime.time):
            value = value.isoformat()
        elif type(value).__name__ in ("EncryptedString", "AnsibleVaultEncryptedUnicode"):
            value = str(value)
        self._size += 2 + (len(value) if isinstance(value, str) else 0)
        if self._size > MAX_SIZE:
            raise BadFact(f"fact {self._name} is larger than {MAX_SIZE >> 20} MiB")
        if depth > MAX_DEPTH:
            raise BadFact(f"fact {self._name} is nested more than {MAX_DEPTH} levels deep")
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, Mapping):
            return {self.convert(k): self.convert(v, depth + 1) for k, v in value.items()}
        if isinstance(value, Sequence | Set):
            return [self.convert(item, depth + 1) for item in value]
        shown = value if isinstance(value, float) else f"a {type(value).__name__}"
        raise BadFact(f"fact {self._name} holds {shown}, which JSON cannot express")
