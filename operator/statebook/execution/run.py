"""What goes into a run, what comes out, and the interface of an executor."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from statebook.config.watch import Playbook
from statebook.execution.events import Event
from statebook.execution.job import FILES_VARIABLE
from statebook.execution.redaction import Redactor

Facts = Mapping[str, Any]
"""Every fact named `statebook_...`, under its whole name, as plain JSON values."""

FILES = f"${{{FILES_VARIABLE}}}"
"""Stands for the folder of a run's `files` in its `arguments` and `environment`."""


class Mode(StrEnum):
    APPLY = "apply"
    CHECK = "check"
    """Ansible's check mode, with diffs."""


async def _save_nothing(facts: Facts) -> None:
    return None


@dataclass(frozen=True)
class Run:
    playbook: Playbook
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Variables whose text is never evaluated as Jinja, wherever it sits."""
    vars: Mapping[str, Any] = field(default_factory=dict)
    """The author's variables, which may be templates. They win over `inputs`."""
    secrets: frozenset[str] = frozenset()
    """Masked, plain or base64, in events and in the failure."""
    redactor: Redactor = field(default_factory=Redactor, compare=False)
    """Takes on `secrets`, and those that the run meets. The caller can add to it and mask by it."""
    kubeconfig: Mapping[str, Any] | None = None
    """Written to the run's folder and named by KUBECONFIG and K8S_AUTH_KUBECONFIG."""
    environment: Mapping[str, str] = field(default_factory=dict)
    save: Callable[[Facts], Awaitable[None]] = _save_nothing
    """Gets the facts in `facts.WRITE_AHEAD`, each time one is set to a new value.

    The next task waits for it. If it raises, the run ends, and fails with that error's text.
    """
    on_event: Callable[[Event], None] = lambda event: None
    """Called on the event loop, so it must be quick. If it raises, the run goes on."""
    on_process: Callable[[int | None], None] = lambda pid: None
    """Gets the id of the process at the top of the run, and None once that has ended."""
    cancelled: asyncio.Event = field(default_factory=asyncio.Event, compare=False)
    """Setting it ends the run as a timeout would."""
    on_files: Callable[[Path], None] = lambda folder: None
    """In a run with the files of `targets.py`: gets their folder, before the first task."""
    on_contact: Callable[[str], None] = lambda endpoint: None
    """In such a run: gets each host that it has logged in to."""
    arguments: tuple[str, ...] = ()
    """More arguments for ansible-playbook, such as -vv or --tags."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Private files, by plain names, that go with the run. Only `secrets` are masked, not these.

    `arguments` and `environment` name one as f"{FILES}/name". A playbook or an inventory finds
    their folder with lookup('env', 'STATEBOOK_FILES').
    """
    mode: Mode = Mode.APPLY
    diff: bool = False
    """Report diffs in a real run too."""
    allow_empty_plays: bool = False
    """Go on past a play that matches no host. The run still fails if no play matches any."""
    may_match_nothing: bool = False
    """With `allow_empty_plays`, succeed even then."""
    as_sdk: bool = False
    """Set up Ansible as ansible-operator does, where that differs."""
    workspace: str | None = None
    """A plain name. Runs of a role with the same one, in turn, share a working folder."""


@dataclass(frozen=True)
class Failure:
    message: str
    """As in: task "Create role" (playbooks/initial.yml:12) failed: connection refused"""
    interrupted: bool = False
    """The run was ended in mid-task, so nobody knows how far it got."""
    played_out: bool = False
    """Tasks failed on some hosts, and the playbook ran to its end on all others."""
    permanent: bool = False
    """The same inputs would fail in the same way, so a retry is useless."""


@dataclass(frozen=True)
class Result:
    facts: Facts = field(default_factory=dict)
    failure: Failure | None = None
    stats: Mapping[str, int] = field(default_factory=dict)
    """Ansible's recap (ok, changed, failures, skipped, ...), summed over hosts."""
    hosts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The recap of each host. Like facts, and unlike events, these names are not masked."""
    host_failures: Mapping[str, str] = field(default_factory=dict)
    """By those names, the first failure on each host."""


class Executor(Protocol):
    async def run(self, run: Run) -> Result:
        """Run to the end or the timeout. Whatever goes wrong is a failure, not an exception.

        When this returns or is cancelled, none of the run's processes or files are left, except
        what is in its workspace.
        """

    def discard(self, workspace: str) -> None:
        """Remove a workspace in which no run is going."""
