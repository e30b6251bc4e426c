"""Tells the operator of tasks, results, diffs and facts, one line of JSON each."""

import functools
import hashlib
import itertools
import json
import os
import socket
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import context
from ansible.plugins.callback import CallbackBase

from statebook.execution.facts import SECRET, WRITE_AHEAD
from statebook.execution.hooks import connections, diffs, secret_facts, targets
from statebook.execution.hooks.dispatch import Dispatches
from statebook.execution.hooks.results import (
    asks_about_previews,
    cannot_be_simulated,
    cause,
    cut,
    describe,
    items_of,
    part,
    short_label,
)
from statebook.execution.hooks.skips import Skips
from statebook.execution.hooks.variables import PREFIX, Assignments, BadFact, Converter
from statebook.execution.settings import FOLDER_VARIABLE

REQUEUE_AFTER = ("operator_sdk.util.requeue_after", "requeue_after")
"""Operator SDK's module, which does nothing but return its argument for the operator to see."""
MAX_DIFF = 256 * 1024


def _or_fail(method: Callable[..., None]) -> Callable[..., None]:
    """Ansible only warns of a callback's exception, and a lost fact must fail the run."""

    @functools.wraps(method)
    def guarded(self: "CallbackModule", *args: Any, **kwargs: Any) -> None:
        try:
            method(self, *args, **kwargs)
        except BadFact as error:
            self.ask("refused", message=cut(error))
        except Exception as error:
            self.ask("refused", message=cut(f"cannot follow the run: {error!r}"))

    return guarded


def _rest(diff: str) -> str:
    """Stands for what is cut off, so that two long diffs can still be told apart."""
    if len(diff) <= MAX_DIFF:
        return ""
    return f"\n(cut; the whole has the hash {hashlib.sha256(ascii(diff).encode()).hexdigest()})\n"


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "statebook_report"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self._failed_items: dict[str, list[tuple[str, str]]] = {}
        self._steps: dict[str, int] = defaultdict(itertools.count().__next__)
        """By uuid: a number that a task shares between hosts, and that grows as tasks start."""
        # An ansible-playbook that a task starts finds this plugin too, but has no operator.
        self.disabled = os.environ.pop("_STATEBOOK_REPORTS", None) is None
        if not self.disabled:
            self._operator = socket.socket(fileno=os.dup(0))
            nothing = os.open(os.devnull, os.O_RDONLY)
            os.dup2(nothing, 0)
            os.close(nothing)
            self._install_hooks()
        elif FOLDER_VARIABLE in os.environ:
            connections.install(Path(os.environ[FOLDER_VARIABLE]))

    @_or_fail
    def _install_hooks(self) -> None:
        connections.install(Path(os.environ[FOLDER_VARIABLE]))
        secret_facts.install(self._hide)
        diffs.install()
        diffs.mask_with(self._mask_diff)
        targets.install(self.tell, self.ask)  # first, so that Assignments sees what it leaves out
        self._assignments, self._skips = Assignments(), Skips()
        self._dispatches = Dispatches(lambda how, task: self.ask("lost", how=how, **describe(task)))

    @_or_fail
    def _hide(self, name: str, value: object) -> None:
        self.ask("secret", name=name, value=Converter(name).convert(value))

    def tell(self, event: str, **fields: object) -> None:
        self._operator.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    def ask(self, event: str, **fields: object) -> None:
        """Hold the play until the operator lets it go on."""
        self._answer(event, **fields)

    def _mask_diff(self, text: str) -> str:
        return str(json.loads(self._answer("mask_diff", text=cut(text, MAX_DIFF)))) + _rest(text)

    def _answer(self, event: str, **fields: object) -> bytes:
        try:
            self.tell(event, waiting=True, **fields)
            answer = b""
            while more := self._operator.recv(65536):
                if (answer := answer + more).endswith(b"\n"):
                    return answer
        except OSError:
            pass
        os._exit(1)

    @_or_fail
    def v2_playbook_on_play_start(self, play: Any) -> None:
        """Also called for each batch of `serial`, in which the same tasks are later steps."""
        self._play = play
        self._steps.clear()
        self.tell("play")

    @_or_fail
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        """A `meta` task has no result, yet one that ends a preview early hides all that follows."""
        ends = task.action.rpartition(".")[2] == "meta" and "end_" in str(task.args)
        if ends and task.check_mode and asks_about_previews(task.when):
            self.tell("cut_short", **describe(task))

    @_or_fail
    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self._steps.pop(task._uuid, None)  # each flush is a later step

    @_or_fail
    def v2_playbook_on_no_hosts_matched(self) -> None:
        hosts = self._play.hosts
        pattern = hosts if isinstance(hosts, str) else ",".join(map(str, hosts))
        self.ask("empty_play", pattern=cut(pattern))

    @_or_fail
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._failed_items.pop(host.get_name(), None)
        self._steps[task._uuid]  # numbers it
        self.tell("started", host=cut(host.get_name()), **describe(task))

    @_or_fail
    def v2_runner_on_ok(self, result: Any) -> None:
        task = part(result, "task")
        self._result(result, "changed" if result.is_changed() else "ok")
        facts, ignored = self._assignments.take()
        if ignored:
            self.tell("ignored_facts", names=cut(", ".join(ignored), 200), **describe(task))
        if task.action in REQUEUE_AFTER:
            # A loop or no_log hides the result, and the request must still count.
            pause = part(result, "result").get("period") or task.args.get("time")
            facts[part(result, "host").get_name(), f"{PREFIX}requeue_after"] = pause
        step = self._steps[task._uuid]
        # One a line, so that the operator never has much to parse at once.
        for (host, name), value in facts.items():
            plain = Converter(name).convert(value)
            self.tell("fact", host=cut(host), step=step, name=cut(name), value=plain)
        if any(name in WRITE_AHEAD or name in SECRET for _, name in facts):
            self.ask("save")

    @_or_fail
    def v2_runner_item_on_failed(self, result: Any) -> None:
        outcome = part(result, "result")
        label = self._get_item_label(outcome)
        named = isinstance(label, str | int) and not outcome.get("censored")
        items = self._failed_items.setdefault(part(result, "host").get_name(), [])
        items.append((f'item "{label}"' if named else "an item", cause(outcome)))

    @_or_fail
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        rescued = self._assignments.take_rescue(part(result, "host").get_name())
        self._result(result, "failed", ignored=bool(ignore_errors or rescued))

    @_or_fail
    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._result(result, "unreachable", ignored=bool(part(result, "task").ignore_unreachable))

    @_or_fail
    def v2_runner_on_skipped(self, result: Any) -> None:
        if part(result, "task").action.rpartition(".")[2] != "meta":
            self._result(result, "skipped")

    @_or_fail
    def v2_on_file_diff(self, result: Any) -> None:
        task, outcome = part(result, "task"), part(result, "result")
        # Each item of a loop has come by itself, before Ansible sends them all again.
        whole_loop = "ansible_loop_var" not in outcome and items_of(task, outcome)[0] is not outcome
        if "censored" in outcome or whole_loop:
            return
        if outcome.get("changed") and (text := self._get_diff(outcome.get("diff") or [])):
            host = cut(part(result, "host").get_name())
            self.tell("diff", host=host, text=cut(text, MAX_DIFF) + _rest(text), **describe(task))

    @_or_fail
    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._dispatches.check_none_is_pending()
        self.tell("recap", hosts={host: stats.summarize(host) for host in stats.processed})

    def _result(self, result: Any, status: str, ignored: bool = False) -> None:
        task, host = part(result, "task"), part(result, "host").get_name()
        path = self._dispatches.ended(host, task)
        # From 2.19 the public attribute converts the whole result, which is dear for a large one.
        outcome = getattr(result, "_return_data", None) or part(result, "result")
        if status not in ("failed", "unreachable"):
            message = outcome.get("msg") if isinstance(outcome.get("msg"), str) else ""
        elif failed := self._failed_items.get(host):
            more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
            message = f"{failed[0][0]}{more}: {failed[0][1]}"
        else:
            message = cause(outcome)
        simulated, items = bool(task.check_mode), items_of(task, outcome)
        in_loop = items[0] is not outcome and context.CLIARGS.get("check")
        self.tell(
            "result",
            host=cut(host),
            status=status,
            message=cut(message),
            ignored=ignored,
            path=path,
            really_ran=not simulated and status not in ("skipped", "unreachable"),
            skipped_by_check_mode=self._skips.unchecked,
            items=self._eventful(items, status) if in_loop and not task.no_log else [],
            **describe(task),
        )

    def _eventful(self, items: list[Any], status: str) -> list[str]:
        return [
            cut(short_label(self._get_item_label(item)))
            for item in items
            if item.get("changed") or item.get("failed") or cannot_be_simulated(item, status)
        ]
