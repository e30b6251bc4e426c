"""What a warm launcher has loaded, and whether that still suits a run."""

import gc
import os
import random
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ansible_runner.runner

from statebook.execution import playbook
from statebook.execution.job import Job
from statebook.execution.settings import read_settings
from statebook.execution.warm import interpreter, kubernetes_client, notes
from statebook.execution.warm.module_code import preload
from statebook.execution.warm.survey import Survey

_USED_BY_ACTIONS = {
    "copy": ("stat", "file"),
    "gather_facts": ("setup",),
    "shell": ("command",),
    "template": ("copy", "stat", "file"),
}
_OBJECTS_PER_COLLECTION = 10_000
"""With Python's 700, a run spends much of its time looking at objects that it still needs."""
_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    str(Path(playbook.__file__).parent),
    str(Path(playbook.__file__).parent.with_name("__init__.py")),
)


class PreloadedAnsible:
    def __init__(self, folder: Path, in_place: bool) -> None:
        """Loads Ansible into this process, or raises if this version cannot be forked."""
        self._environment = dict(os.environ)
        self._settings = read_settings()
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        playbook.set_environment(self._settings.environment(self._environment, folder))
        with interpreter.noting_environment_reads():
            searched = _load(in_place)
        playbook.set_environment(self._environment)
        if threading.active_count() > 1:
            raise RuntimeError("a plugin or library starts a thread on import, which a fork loses")
        editable = filter(_is_editable, set(searched))
        self._stamps = {path: _stamp(path) for path in editable}
        gc.collect()
        _reseed_generators_in_forks()
        gc.freeze()  # a collection in a fork would copy every page that holds an object

    def is_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def play(self, job: Job, folder: Path) -> int:
        changed = {name for name, _ in job.environment.items() ^ self._environment.items()}
        if variable := interpreter.too_late_for(changed):
            return _play_cold(job, folder, f"a run sets {variable}, which is read at start-up")
        if _shadows_a_collection(job):
            return _play_cold(job, folder, "collections/ beside a playbook shadows a loaded one")
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        ansible_runner.runner.run_subprocess = _play_in_this_process
        return playbook.play(job, folder, self._settings)


def _play_cold(job: Job, folder: Path, cause: str) -> int:
    notes.send("skipped", "warm runs", cause)
    return playbook.play(job, folder)


def _load(in_place: bool) -> list[Path]:
    """Returns the paths at which a change would outdate what is loaded."""
    from statebook.execution.warm import internals

    internals.check_names()
    from statebook.execution.hooks import dispatch
    from statebook.execution.warm.internals import (
        imports,
        modules,
        plugins,
        proven,
        remote,
        shortcuts,
    )

    ours = set(sys.modules)
    imports.keep_compiled_code()
    plugins.start()
    survey = Survey()
    survey.read(Path.cwd())
    for role in sorted(survey.collection_roles):
        collection, _, name = role.rpartition(".")
        if found := plugins.collection_folder(collection):
            survey.read(found / "roles" / name)
    names = {"ping", *survey.actions}
    for name in survey.actions:
        names.update(_USED_BY_ACTIONS.get(name.rpartition(".")[2], ()))
    plugins.load(sorted(survey.plugins | {("action", name) for name in names}))
    paths = {path: name for name in sorted(names) if (path := plugins.find_module(name))}
    paths |= {str(path): path.stem for path in survey.own_modules}
    for path, name in paths.items():
        if module := modules.code_of(name, path, Path(path).read_bytes()):
            preload(module)
            if module.name == "ansible.modules.ping":
                internals.check_answer(*modules.prepare(module, {}, {}).run(b"."))
    in_payloads = remote.speed_up(paths) if survey.has_remote_hosts else []
    modules.install()
    dispatch.usual_path = "forked"
    if in_place:
        proven.run_tasks_in_place()
    shortcuts.take(survey)
    kubernetes_client.tune()
    plugins.finish()
    paths_read = [*plugins.searched_paths(), *in_payloads, *_loaded_files()]
    imports.forget_the_projects_code(spare=ours)
    return paths_read


def _play_in_this_process(
    command: list[str], env: dict[str, str], **_: object
) -> subprocess.CompletedProcess[None]:
    """Stands in for the one call by which ansible-runner would start a new interpreter."""
    from statebook.execution.warm.internals import plugins

    playbook.set_environment(env)
    interpreter.read_environment_again()
    arguments = command[len(playbook.ANSIBLE_PLAYBOOK) :]
    status = interpreter.as_program(lambda: plugins.ansible_playbook(arguments))
    return subprocess.CompletedProcess(command, status)


def _shadows_a_collection(job: Job) -> bool:
    """Collections beside a playbook come first, which is too late for one that is loaded."""
    if not isinstance(job.source, Path) or job.source.parent.resolve() == Path.cwd():
        return False
    namespaces = (job.source.parent / "collections/ansible_collections").glob("*")
    return any(f"ansible_collections.{path.name}" in sys.modules for path in namespaces)


def _loaded_files() -> Iterator[Path]:
    for module in list(sys.modules.values()):
        if file := getattr(module, "__dict__", {}).get("__file__"):
            yield Path(file)


def _is_editable(path: Path) -> bool:
    return not str(path).startswith(_INSTALLED)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _reseed_generators_in_forks() -> None:
    """Python does so for the `random` module's own generator, but not for a library's."""
    shared: Any = random.random
    for found in gc.get_objects():
        if type(found) is random.Random and found is not shared.__self__:
            os.register_at_fork(after_in_child=found.seed)
