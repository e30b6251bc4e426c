"""Tells the operator of tasks, results, diffs and facts, one line of JSON each.

Facts are read from the variable manager, because `no_log` hides them in a task's result.
"""

import datetime
import functools
import json
import math
import os
import socket
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from ansible.plugins.callback import CallbackBase

PREFIX = "statebook_"
WRITE_AHEAD = ("statebook_external_id", "statebook_status")
REQUEUE_AFTER = ("operator_sdk.util.requeue_after", "requeue_after")
"""Operator SDK's module, which does nothing but return its argument for the operator to see."""
MAX_SIZE = 2 * 1024 * 1024
MAX_DEPTH = 64
MAX_MESSAGE = 8 * 1024
MAX_DIFF = 256 * 1024


def _or_fail(method: Callable[..., None]) -> Callable[..., None]:
    """Ansible only warns of a callback's exception, and a lost fact must fail the run."""

    @functools.wraps(method)
    def guarded(self: "CallbackModule", *args: Any, **kwargs: Any) -> None:
        try:
            method(self, *args, **kwargs)
        except _BadFact as error:
            self.ask("refused", message=str(error))
        except Exception as error:
            self.ask("refused", message=f"cannot follow the run: {error!r}")

    return guarded


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "statebook_report"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[tuple[str, str], object] = {}
        self._failed_items: dict[str, list[tuple[str, str]]] = {}
        # An ansible-playbook that a task starts finds this plugin too, but has no operator.
        self.disabled = os.environ.pop("_STATEBOOK_REPORTS", None) is None
        if not self.disabled:
            self._operator = socket.socket(fileno=os.dup(0))
            nothing = os.open(os.devnull, os.O_RDONLY)
            os.dup2(nothing, 0)
            os.close(nothing)

    def tell(self, event: str, **fields: object) -> None:
        self._operator.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    def ask(self, event: str, **fields: object) -> None:
        """Hold the play until the operator lets it go on."""
        try:
            self.tell(event, waiting=True, **fields)
            if self._operator.recv(1):
                return
        except OSError:
            pass
        os._exit(1)

    @_or_fail
    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play
        self._facts_by_host = play.get_variable_manager()._nonpersistent_fact_cache
        self.tell("play")

    @_or_fail
    def v2_playbook_on_no_hosts_matched(self) -> None:
        hosts = self._play.hosts
        pattern = hosts if isinstance(hosts, str) else ",".join(map(str, hosts))
        self.ask("empty_play", pattern=pattern)

    @_or_fail
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._failed_items.pop(host.get_name(), None)
        self.tell("started", host=host.get_name(), **_describe(task))

    @_or_fail
    def v2_runner_on_ok(self, result: Any) -> None:
        task = _part(result, "task")
        self._result(result, "changed" if result.is_changed() else "ok")
        if task.action in REQUEUE_AFTER:
            # A loop or no_log hides the result, and the request must still count.
            pause = _part(result, "result").get("period") or task.args.get("time")
            host = _part(result, "host").get_name()
            self.tell("facts", host=host, task=task._uuid, facts={f"{PREFIX}requeue_after": pause})
        for host, variables in list(self._facts_by_host.items()):
            names = [name for name in variables if name.startswith(PREFIX)]
            facts = {
                str(name): _Converter(name).convert(variables[name])
                for name in names
                if self._is_new(host, name, variables[name])
            }
            if facts:
                send = self.ask if any(name in facts for name in WRITE_AHEAD) else self.tell
                send("facts", host=host, task=task._uuid, facts=facts)

    @_or_fail
    def v2_runner_item_on_failed(self, result: Any) -> None:
        outcome = _part(result, "result")
        label = self._get_item_label(outcome)
        named = isinstance(label, str | int) and not outcome.get("censored")
        items = self._failed_items.setdefault(_part(result, "host").get_name(), [])
        items.append((f'item "{label}"' if named else "an item", _cause(outcome)))

    @_or_fail
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        # Ansible sets this variable afresh just before it enters a rescue section.
        host = _part(result, "host").get_name()
        failed = self._facts_by_host.get(host, {}).get("ansible_failed_task")
        rescued = failed is not None and self._is_new(host, "ansible_failed_task", failed)
        self._result(result, "failed", ignored=bool(ignore_errors or rescued))

    @_or_fail
    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._result(result, "unreachable", ignored=bool(_part(result, "task").ignore_unreachable))

    @_or_fail
    def v2_runner_on_skipped(self, result: Any) -> None:
        if _part(result, "task").action.rpartition(".")[2] != "meta":
            self._result(result, "skipped")

    @_or_fail
    def v2_on_file_diff(self, result: Any) -> None:
        task, outcome = _part(result, "task"), _part(result, "result")
        if "censored" in outcome:
            return
        changes = [item for item in _items(task, outcome) if item.get("changed")]
        text = "".join(self._get_diff(item["diff"]) for item in changes if item.get("diff"))
        if len(text) > MAX_DIFF:
            text = f"{text[:MAX_DIFF]}\n(the rest of this diff is left out)\n"
        if text:
            self.tell("diff", host=_part(result, "host").get_name(), text=text, **_describe(task))

    @_or_fail
    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.tell("recap", hosts={host: stats.summarize(host) for host in stats.processed})

    def _result(self, result: Any, status: str, ignored: bool = False) -> None:
        task, host = _part(result, "task"), _part(result, "host").get_name()
        # From 2.19 the public attribute converts the whole result, which is dear for a large one.
        outcome = getattr(result, "_return_data", None) or _part(result, "result")
        if status not in ("failed", "unreachable"):
            message = outcome.get("msg") if isinstance(outcome.get("msg"), str) else ""
        elif items := self._failed_items.get(host):
            more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
            message = f"{items[0][0]}{more}: {items[0][1]}"
        else:
            message = _cause(outcome)
        simulated = bool(task.check_mode)
        self.tell(
            "result",
            host=host,
            status=status,
            message=message[:MAX_MESSAGE],
            ignored=ignored,
            really_ran=not simulated and status not in ("skipped", "unreachable"),
            skipped_by_check_mode=simulated and _cannot_be_simulated(task, outcome, status),
            **_describe(task),
        )

    def _is_new(self, host: str, name: str, value: object) -> bool:
        known = (host, name) in self._seen and self._seen[host, name] is value
        self._seen[host, name] = value
        return not known


def _part(result: Any, name: str) -> Any:
    """These attributes are public from ansible-core 2.19."""
    return getattr(result, name if hasattr(type(result), name) else f"_{name}")


def _describe(task: Any) -> dict[str, str]:
    return {"name": str(task.name or task.action), "place": str(task.get_path() or "")}


def _items(task: Any, outcome: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The result of each item of a loop, or else the task's own."""
    items = outcome.get("results") if task.loop or task.loop_with else None
    return [item for item in items or () if isinstance(item, Mapping)] or [outcome]


def _cannot_be_simulated(task: Any, outcome: Mapping[str, Any], status: str) -> bool:
    """Modules word this as they like. Only a false `when` or an empty loop gives a reason."""
    return any(
        item.get("skipped", status == "skipped")
        and not {"skip_reason", "skipped_reason"} & item.keys()
        for item in _items(task, outcome)
    )


def _cause(result: Mapping[str, Any]) -> str:
    if "censored" in result:
        return "the cause is hidden by no_log"
    message = str(result.get("msg") or result.get("reason") or "").strip()
    if crash := str(result.get("module_stderr") or "").strip():
        return f"the module crashed: {crash.splitlines()[-1]}"
    detail = str(result.get("stderr") or "").strip()
    if message and detail and detail not in message:
        return f"{message.rstrip('.')}: {detail}"
    if not message and result.get("failed_when_result"):
        message = "its failed_when condition is true"
    return message or detail or "no cause was given"


class _BadFact(Exception):
    pass


class _Converter:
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
            raise _BadFact(f"fact {self._name} is larger than {MAX_SIZE >> 20} MiB")
        if depth > MAX_DEPTH:
            raise _BadFact(f"fact {self._name} is nested more than {MAX_DEPTH} levels deep")
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, Mapping):
            return {self.convert(k): self.convert(v, depth + 1) for k, v in value.items()}
        if isinstance(value, Sequence | Set):
            return [self.convert(item, depth + 1) for item in value]
        shown = value if isinstance(value, float) else f"a {type(value).__name__}"
        raise _BadFact(f"fact {self._name} holds {shown}, which JSON cannot express")
