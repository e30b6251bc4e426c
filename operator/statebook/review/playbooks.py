"""Loads a project's playbooks and roles as a run would, and keeps what their tasks say."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from statebook.config.ansible.layout import joined
from statebook.config.ansible.tasks import Task
from statebook.config.files.mistakes import quoted
from statebook.config.watch import Role
from statebook.errors import StatebookError
from statebook.review.advice import with_fix
from statebook.review.findings import Finding, at_line

Source = Path | Role

_IN_RUN_ENVIRONMENT = """\
import os, pathlib, sys
from statebook.execution.settings import read_settings
try:
    environment = read_settings().environment(os.environ, pathlib.Path(sys.argv[1]))
except Exception as error:
    sys.exit(" ".join(str(error).split()))
os.execve(sys.executable, [sys.executable, "-P", "-m", "statebook.review.loader"], environment)
"""
_JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass(frozen=True)
class Loaded:
    findings: Sequence[Finding]
    tasks: Sequence[Task]


def load_playbooks(
    root: Path, wanted: Sequence[tuple[Source, Mapping[str, Any]]], unlocked: Container[Source] = ()
) -> list[Loaded]:
    """One for each playbook or role, which is loaded with the variables beside it.

    Runs of those `unlocked` get a vault password, which is in the cluster and not at hand here.
    """
    with tempfile.TemporaryDirectory(prefix="statebook-check-") as name:
        scratch = Path(name).resolve()
        (scratch / "tmp").mkdir()
        requests = [
            _request(root, scratch / str(n), *each) | {"unlocked": each[0] in unlocked}
            for n, each in enumerate(wanted)
        ]
        result = subprocess.run(
            [sys.executable, "-P", "-c", _IN_RUN_ENVIRONMENT, scratch],
            input=json.dumps(requests),
            cwd=root,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        fix = "set LC_ALL=C.UTF-8" if "locale" in cause else "check ansible.cfg"
        raise StatebookError(f"Ansible cannot start in this project; {fix}: {cause}")
    answers = json.loads(result.stdout.splitlines()[-1])
    return [_loaded(answer, root, scratch) for answer in answers]


def _request(root: Path, stem: Path, source: Source, variables: Mapping[str, Any]) -> Any:
    stem.with_suffix(".json").write_text(json.dumps(dict(variables)))
    request = {"vars": str(stem.with_suffix(".json"))}
    if isinstance(source, Path):
        return request | {"playbook": str(source), "folder": str(source.parent)}
    role = {"name": source.name} | ({"tasks_from": source.tasks_from} if source.tasks_from else {})
    play = {"hosts": "localhost", "tasks": [{"ansible.builtin.import_role": role}]}
    stem.with_suffix(".yml").write_text(json.dumps([play]))
    if source.gathers and Path(source.name).is_absolute():  # as in a run of an Operator SDK entry
        request["roles"] = str(Path(source.name).parent)
    return request | {"playbook": str(stem.with_suffix(".yml")), "folder": str(root)}


def _loaded(answer: Mapping[str, Any], root: Path, scratch: Path) -> Loaded:
    def where(place: str) -> str:
        """The play that is written around a role is not the author's."""
        return "" if place.startswith(str(scratch)) else at_line(joined(root, place))

    findings = [
        Finding(with_fix(error["message"]), where(error["place"]))
        for error in answer["errors"]
        # An import may be named by the object, which only a run has.
        if "'statebook' is undefined" not in error["message"]
    ]
    tasks = []
    for task in answer["tasks"]:
        file, _, line = task.pop("place").rpartition(":")
        tasks.append(Task(joined(root, file), int(line or 0), **task))
        findings += _template_findings(tasks[-1])
    return Loaded(findings, tasks)


def _template_findings(task: Task) -> Iterator[Finding]:
    """Only warnings, since a project may have changed Jinja's settings."""
    for text in task.templates:
        try:
            _JINJA.parse(text)
        except jinja2.TemplateSyntaxError as error:
            message = f"{quoted(' '.join(text.split()))} is not valid Jinja: {error.message}"
            yield Finding(message, task.where, warning=True)
