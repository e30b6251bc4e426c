"""Lays out a run's folder and hands it to ansible-runner. This happens in the run's own process."""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from ansible_runner import Runner, RunnerConfig

from statebook.execution.job import FILES_VARIABLE, Job
from statebook.execution.settings import Settings, read_settings, through_kubeconfig
from statebook.execution.targets import INVENTORY
from statebook.execution.workspaces import write_playbook
from statebook.lifecycle.hosts.entries import TARGETS

_RECURSION_LIMIT = 2000
"""Ansible takes eight frames for each level of its inputs, and an object may have 160 levels."""

_MAIN = (
    f"import runpy, sys; sys.setrecursionlimit({_RECURSION_LIMIT}); "
    "runpy.run_module('ansible.cli.playbook', run_name='__main__', alter_sys=True)"
)
ANSIBLE_PLAYBOOK = (sys.executable, "-P", "-c", _MAIN)
"""Works when the virtual environment is not on PATH."""

_FILES = "private"
"""Not "files", which Ansible would search when the playbook is in the run's folder."""

_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _UnsafeDumper(_Dumper):  # type: ignore[misc]
    """Tags every mapping and list as text that Ansible must never evaluate.

    A tag on a string would turn "123" into 123. With one tag on the whole document, ansible-core
    2.18 reads whatever is nested in it as empty.
    """


_UnsafeDumper.add_representer(dict, lambda out, value: out.represent_mapping("!unsafe", value))
_UnsafeDumper.add_representer(list, lambda out, value: out.represent_sequence("!unsafe", value))


def play(job: Job, folder: Path, settings: Settings | None = None) -> int:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        job = _locate_files(job, folder / _FILES)
        set_environment(job.environment)
        settings = settings or read_settings()
        arguments = _lay_out(job, folder, settings)
        environment = settings.environment(job.environment, folder)
        if job.as_sdk:
            environment = _as_under_ansible_operator(environment, job.source)
        if job.kubeconfig is not None:
            environment = through_kubeconfig(environment, folder / "kubeconfig")
        return _run(arguments, environment, folder)
    except OSError as error:
        print(f"[ERROR]: cannot write the run's files in {folder.parent}: {error.strerror}")
    except Exception as error:
        print(f"[ERROR]: cannot start the run: {error}")
    return 1


def set_environment(environment: dict[str, str]) -> None:
    current = dict(os.environ)
    for name in current.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment.items() - current.items())


def _as_under_ansible_operator(environment: dict[str, str], source: Path | str) -> dict[str, str]:
    """What ansible-runner sets there: ansible.cfg's stdout_callback is ignored, and a role's own
    folder leads the roles path."""
    found = {"ANSIBLE_STDOUT_CALLBACK": environment.get("ANSIBLE_STDOUT_CALLBACK") or "default"}
    if isinstance(source, str) and Path(source).is_absolute():
        folders = (str(Path(source).parent), environment["ANSIBLE_ROLES_PATH"])
        found["ANSIBLE_ROLES_PATH"] = os.pathsep.join(folders)
    return environment | found


def _locate_files(job: Job, files: Path) -> Job:
    """Only now is the folder known, since it is named after the run's supervisor."""

    def expand(text: str) -> str:
        return text.replace(f"${{{FILES_VARIABLE}}}", str(files))

    if not job.files:
        return job
    environment = {name: expand(value) for name, value in job.environment.items()}
    environment[FILES_VARIABLE] = str(files)
    return replace(job, arguments=tuple(map(expand, job.arguments)), environment=environment)


def _run(arguments: list[str], environment: dict[str, str], folder: Path) -> int:
    config = RunnerConfig(
        private_data_dir=str(folder),
        project_dir=str(Path.cwd()),
        ident="run",
        binary=ANSIBLE_PLAYBOOK[0],
        cmdline=shlex.join([*ANSIBLE_PLAYBOOK[1:], *arguments]),
    )
    config.prepare()
    # ansible-runner's own variables would override the project's callbacks, turn off host key
    # checking, and write every result to an event file, where facts under no_log are lost.
    config.env = environment
    # Pipes in place of a terminal: nothing to poll, and nothing can wait at a prompt.
    config.runner_mode = "subprocess"
    config.suppress_output_file = True
    config.output_fd, config.error_fd = sys.stdout, sys.stderr
    status: int = Runner(config).run()[1]
    return status if status >= 0 else 128 - status


def _lay_out(job: Job, folder: Path, settings: Settings) -> list[str]:
    """Write the run's files, and return the arguments that name them."""
    folder.parent.mkdir(mode=0o700, exist_ok=True)  # a cleaner of old files may have taken it
    if folder.parent.lstat().st_uid != os.geteuid():
        raise ValueError(f"{folder.parent} belongs to another user")
    folder.mkdir(mode=0o700)
    (folder / "tmp").mkdir(mode=0o700)

    def write(name: str, text: str) -> str:
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text, encoding="utf-8")
        return str(folder / name)

    for name, content in job.files.items():
        (folder / _FILES).mkdir(mode=0o700, exist_ok=True)
        (folder / _FILES / name).touch(mode=0o600)
        (folder / _FILES / name).write_bytes(content)
    arguments = []
    if job.kubeconfig is not None:
        write("kubeconfig", json.dumps(job.kubeconfig))
    if job.inputs:
        arguments += [
            "-e",
            "@" + write("inputs.yml", _unquotable(_yaml(job.inputs, _UnsafeDumper))),
        ]
    if job.vars:
        arguments += ["-e", "@" + write("vars.yml", _unquotable(_yaml(job.vars)))]
    names_inventory = any(word.startswith(("-i", "--inventory")) for word in job.arguments)
    if not settings.has_inventory and not names_inventory:
        arguments += ["-i", write("localhost.ini", _localhost())]
    if isinstance(job.source, Path):
        return [str(job.source), *arguments, *job.arguments]
    playbook = write_playbook(job.workspace or folder, _yaml([_role_play(job)]), Path.cwd())
    return [str(playbook), *arguments, *job.arguments]


def _localhost() -> str:
    """Unlike Ansible's implicit localhost, this one also answers to `hosts: all`."""
    interpreter = shlex.quote(repr(sys.executable))
    return f"localhost ansible_connection=local ansible_python_interpreter={interpreter}\n"


def _role_play(job: Job) -> dict[str, Any]:
    play: dict[str, Any] = {"hosts": "localhost"}
    if INVENTORY in job.files:  # a role for machines expects facts, as it would get them anywhere
        play["hosts"] = TARGETS
    elif job.gathers:
        play["gather_facts"] = job.environment.get("ANSIBLE_GATHERING") != "explicit"
    elif "ANSIBLE_GATHERING" not in job.environment:
        play["gather_facts"] = False
    if job.tasks_from is None:
        return play | {"roles": [{"role": job.source}]}
    role = {"name": job.source, "tasks_from": job.tasks_from}
    return play | {"tasks": [{"ansible.builtin.import_role": role}]}


def _unquotable(document: str) -> str:
    """Ansible's messages quote the lines around a value from its file, even under no_log.

    U+0085 ends a line for YAML, but not for the code that quotes. With enough of them in front,
    every value is on a line that the file does not seem to have. Then nothing is shown, or on
    ansible-core 2.18 the last two lines.
    """
    note = "# Variables are not shown.\n"
    return note + "\x85" * (document.count("\n") + 8) + "\n" + document + note * 2


def _yaml(value: object, dumper: Any = _Dumper) -> str:
    return yaml.dump(value, Dumper=dumper, sort_keys=False)
