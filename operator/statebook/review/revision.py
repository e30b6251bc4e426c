"""Warns of files that a playbook uses and the revision misses, since editing them runs nothing."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from statebook.config.ansible import references
from statebook.config.ansible.layout import Layout, files_under
from statebook.config.ansible.scope import Scope
from statebook.config.ansible.sources import Reference, Sources
from statebook.config.ansible.tasks import Task, texts
from statebook.config.ansible.variables import PLAYBOOK_DIR, ROLE_PATH
from statebook.config.files.mistakes import quoted, shown
from statebook.config.watch import Watch
from statebook.review.findings import Finding, at_line

_MISSED = "is not in the revision, so editing it runs nothing"
_NAME_IT = "if it should, name it as `src` in the task's `vars`"
_READ_NO_CONTENT = ("debug", "set_fact", "assert", "fail", "stat", "file", "find", "tempfile")
_READ_SRC_LOCALLY = ("copy", "template", "unarchive", "k8s")
_CODE = (*references.INCLUDES - {"include_vars", "vars_files"}, "chart_ref", "script", "kustomize")
_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/var/run/")


def revision_findings(watch: Watch, root: Path, loaded: Iterable[Task]) -> Iterator[Finding]:
    """`loaded` are the tasks that Ansible itself found, which is a check on our own search."""
    sources = Sources(watch.all_playbooks, watch.vars, Layout(root))
    seen = sources.files | sources.written
    for file in dict.fromkeys(task.file for task in loaded):
        if file.is_relative_to(root) and file not in seen:
            fix = "include it by a path relative to the file that includes it"
            yield Finding(f"this file {_MISSED}; {fix}", at_line(file), warning=True)
    outputs = [
        pattern
        for task, _ in sources.tasks
        for name in references.outputs(task)
        for pattern in sources.patterns(name, task)
    ]
    for reference in sources.references:
        if reference.task:
            for message in _unfollowed(reference, reference.task, sources, outputs):
                yield Finding(message, reference.task.where, warning=True)
    for task, scope in sources.tasks:
        for path in _named_by(task, scope, sources):
            if not scope.playbook_folder.is_relative_to(path) and set(files_under(path)) - seen:
                yield Finding(f"{shown(path)} {_MISSED}; {_NAME_IT}", task.where, warning=True)


def _unfollowed(
    reference: Reference, task: Task, sources: Sources, outputs: list[str]
) -> Iterator[str]:
    """Absolute paths, and includes that only the object names."""
    key, name = reference.key, reference.name
    is_remote = key == "src" and task.module not in _READ_SRC_LOCALLY
    if (
        is_remote
        or task.args.get("remote_src")
        or key in (*references.ROLE_KEYS, "package", "piece")
    ):
        return
    patterns = sources.patterns(name, task, key)
    for path in sorted(patterns):
        is_written = any(Path(path).is_relative_to(each) for each in outputs)
        if not path.startswith("/") or path.startswith(_SYSTEM_FOLDERS) or is_written:
            continue
        # Data that is absent here is probably mounted or made at run time.
        if os.path.lexists(path) or (key in _CODE and not path.startswith("/tmp/")):
            yield f"{quoted(path)} {_MISSED}; keep it in the project, under a relative path"
    is_unknown = all(each == "*" or each.startswith("*/") for each in patterns)
    if key == "include_tasks" and is_unknown and "statebook." in name and not reference.scope.role:
        fix = "start it with a folder, as in tasks/{{ name }}"
        yield f"what {quoted(name)} names {_MISSED}; {fix}"


def _named_by(task: Task, scope: Scope, sources: Sources) -> Iterator[Path]:
    """Project files in a command or a module's arguments, which may be read or written."""
    if task.module in _READ_NO_CONTENT:
        return
    inputs = {key: value for key, value in task.args.items() if key not in ("dest", "destination")}
    words = references.command_words(task)
    for name in dict.fromkeys([*words, *texts(inputs)]):
        for pattern in sorted(sources.patterns(name, task)):
            is_path = name in words and "*" not in pattern and ("/" in pattern or "." in pattern)
            if is_path or pattern.startswith((PLAYBOOK_DIR, ROLE_PATH)):
                yield from sources.in_working_folder(pattern, task, scope)
