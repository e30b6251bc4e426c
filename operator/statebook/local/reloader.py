"""Keeps a local cluster and an operator in step with a project's files."""

from collections.abc import Callable, Iterator
from pathlib import Path

from statebook.config.files.mistakes import shown
from statebook.config.load import load_project
from statebook.config.watch import Project
from statebook.errors import ConfigError, StatebookError
from statebook.history.installation import crds_to_install
from statebook.local.api import ApiError, Object
from statebook.local.client import Client
from statebook.local.edits import Edits
from statebook.local.operator import Operator

READ_AT_START = (".cfg", ".j2")
"""Files that the operator may hold on to, although they are in no kind's revision."""


class Reloader:
    """A mistake in a file is reported once, and what ran before it keeps running."""

    def __init__(self, client: Client, operator: Operator, say: Callable[[str], None]) -> None:
        self.project: Project | None = None
        self._client = client
        self._operator = operator
        self._say = say
        self._samples = operator.watches_file.parent / "samples"
        self._edits = Edits(operator.watches_file.parent)
        self._crds: list[Object] = []
        self._unapplied = set(self._samples.rglob("*"))
        self._problems: list[str] = []
        self._log_offset = 0
        self._exit_reported = False

    def start(self) -> None:
        self._load(set())

    def poll(self) -> None:
        """Pass on the operator's output, and act on edits."""
        if self.project is not None:
            self._relay()
        if edited := self._edits.since_last():
            self._unapplied |= {path for path in edited if path.is_relative_to(self._samples)}
            self._load(edited)

    def _load(self, edited: set[Path]) -> None:
        try:
            self._reload_operator(edited)
            problems = list(self._apply_samples())
        except StatebookError as error:
            problems = [f"{error}\nNot reloaded. Save a correction to try again."]
        for problem in problems:
            if problem not in self._problems:
                self._say(problem)
        if self._problems and not problems:
            self._say("The project's files are in order again.")
        self._problems = problems

    def _reload_operator(self, edited: set[Path]) -> None:
        project = load_project(self._operator.watches_file)
        crds = crds_to_install(project)
        same = (project, crds) == (self.project, self._crds)
        if same and not any(path.suffix in READ_AT_START for path in edited):
            # An edit may be the cure for an exit, unless it is a log that our own output grows.
            cures = any(path.suffix in (".yaml", ".yml", ".json", ".py") for path in edited)
            if self._operator.exit_status is None or not cures:
                return
        self._client.apply(crds)
        if self.project is not None:
            self._say(f"Reloading: {', '.join(sorted(map(shown, edited))[:5])} changed.")
            self._operator.stop(timeout=5)
        self._operator.start(wait=False)
        self.project, self._crds, self._exit_reported = project, crds, False

    def _apply_samples(self) -> Iterator[str]:
        """Only new and edited files, so that what was done with kubectl meanwhile stays."""
        for path in sorted(self._unapplied):
            is_manifest = path.suffix.lower() in (".yaml", ".yml", ".json")
            try:
                if is_manifest and path.is_file() and path.stem != "kustomization":
                    self._client.apply(path)
                    self._say(f"Applied {shown(path)}.")
                self._unapplied.remove(path)
            except ConfigError as error:
                yield str(error)
            except StatebookError as error:
                yield f"{shown(path)}: {error.message if isinstance(error, ApiError) else error}"

    def _relay(self) -> None:
        status = self._operator.exit_status
        with self._operator.log.open("rb") as log:
            log.seek(self._log_offset)
            whole_lines, newline, _ = log.read().rpartition(b"\n")
        if newline:
            self._log_offset += len(whole_lines) + 1
            self._say(whole_lines.decode(errors="replace"))
        if status is not None and not self._exit_reported:
            self._exit_reported = True
            self._say(f"The operator exited with status {status}. It starts again on an edit.")
