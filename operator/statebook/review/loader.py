"""Has Ansible load playbooks without running them: `python -m statebook.review.loader`.

Ansible reads its configuration at import, so this is a process of its own. It reads a list of
requests as JSON and prints a list of answers. Unlike `--syntax-check`, it goes on after a broken
playbook, and follows each `include_tasks` and `include_role` that names its target literally.
"""

import contextlib
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

_PLACE_IN_TEXT = re.compile(r"The error appears to be in '(.+?)': line (\d+)")
_AFTER_THE_CAUSE = re.compile(r"\n\s*(?:The error appears|The offending line|Searched in)")
_UNKNOWN = "{{ unknown }}"
_NO_HOSTS = "this play has no `hosts`; add `hosts: localhost`"


class _Walk:
    """The tasks that one playbook can reach."""

    def __init__(self, loader: Any, variables: Any) -> None:
        self.errors: list[dict[str, Any]] = []
        self.tasks: list[dict[str, Any]] = []
        self._loading = {"loader": loader, "variable_manager": variables}
        self._loader = loader
        self._followed: set[str] = set()

    def playbook(self, path: str) -> None:
        from ansible.playbook import Playbook

        with self._reporting(path):
            for play in Playbook.load(path, **self._loading).get_plays():
                if not play.hosts:
                    self.errors.append({"place": play.get_path(), "message": _NO_HOSTS})
                self._blocks(play, play.compile(), conditional=False)
                self._blocks(play, [*play.compile_roles_handlers(), *play.handlers], True)

    def _blocks(self, play: Any, items: Iterable[Any], conditional: bool) -> None:
        for item in items:
            if hasattr(item, "rescue"):
                self._blocks(play, [*item.block, *item.always], conditional)
                self._blocks(play, item.rescue, conditional=True)
            elif not item.implicit:
                self._task(play, item, conditional or bool(item.when))

    def _task(self, play: Any, task: Any, conditional: bool) -> None:
        action, place = re.sub(r"^ansible\.(builtin|legacy)\.", "", task.action), task.get_path()
        with self._reporting(place):
            names = ("when", "failed_when", "changed_when", "vars", "loop", "notify", "check_mode")
            self.tasks.append(
                {
                    "place": place,
                    "conditional": conditional,
                    "action": action,
                    "args": _plain(task.args),
                    "keywords": {name: _plain(getattr(task, name)) for name in names}
                    | {"force_handlers": _plain(play.force_handlers)},
                }
            )
            if action in ("include_tasks", "include_role") and place not in self._followed:
                self._followed.add(place)  # a file may include itself
                follow = self._included_role if action == "include_role" else self._included_tasks
                self._blocks(play, follow(play, task), conditional)

    def _included_role(self, play: Any, task: Any) -> Any:
        if "{" in json.dumps(_plain([task._role_name, *task._from_files.values()])):
            return []
        return task.get_block_list(play, **self._loading)[0]

    def _included_tasks(self, play: Any, task: Any) -> Any:
        from ansible.playbook.helpers import load_list_of_blocks

        name = str(task.args.get("_raw_params") or task.args.get("file"))
        if "{" in name:
            return []
        # A file is looked for beside each of those that led to it, then beside the playbook.
        bases = [Path(each.get_path()).parent for each in _ancestors(task) if each.get_path()]
        bases += [Path(task._role._role_path, "tasks")] if task._role else []
        places = (base / part / name for base in bases for part in ("", "tasks"))
        if (path := next(filter(Path.is_file, places), None)) is None:
            raise ValueError(f'the included file "{name}" does not exist')
        load = self._loader.load_from_file
        since_2_19 = "trusted_as_template" in inspect.signature(load).parameters
        tasks = load(str(path), **({"trusted_as_template": True} if since_2_19 else {})) or []
        if not isinstance(tasks, list):
            raise ValueError(f'the included file "{name}" must hold a list of tasks')
        parent = task.build_parent_block()
        return load_list_of_blocks(tasks, play, parent, role=task._role, **self._loading)

    @contextlib.contextmanager
    def _reporting(self, place: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # odd input makes Ansible raise more than its own errors
            message = " ".join(_AFTER_THE_CAUSE.split(str(error))[0].split())
            self.errors.append({"place": _place_of(error) or place, "message": message})


def _ancestors(item: Any) -> Iterator[Any]:
    while item is not None:
        yield item
        item = getattr(item, "_parent", None) or getattr(item, "_play", None)


def _place_of(error: BaseException | None) -> str | None:
    """Of the innermost cause that has one."""
    if error is None:
        return None
    if inner := _place_of(error.__cause__):
        return inner
    if context := getattr(error, "_formatted_source_context", None):  # since 2.19
        found = re.match(r"Origin: (/.+?)(:\d+)?(:\d+)?$", context, re.MULTILINE)
        return found and found[1] + (found[2] or "")
    found = _PLACE_IN_TEXT.search(str(error))
    return found and f"{found[1]}:{found[2]}"


def _plain(value: Any) -> Any:
    """As JSON. What it cannot hold, such as a vaulted value, counts as known only at run time."""
    from ansible import template

    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        trusted = getattr(template, "is_trusted_as_template", None)  # since 2.19
        is_template = trusted(value) if trusted else not hasattr(value, "__UNSAFE__")
        return value if is_template else _UNKNOWN  # `!unsafe` text is never evaluated
    return value if isinstance(value, str | int | float | None) else _UNKNOWN


@contextlib.contextmanager
def _vaults_as_empty() -> Iterator[None]:
    """But for those that ansible.cfg has a password for."""
    from ansible.errors import AnsibleError
    from ansible.parsing.vault import VaultLib

    normal = VaultLib.decrypt_and_get_vault_id

    def decrypt(*args: Any, **kwargs: Any) -> Any:
        try:
            return normal(*args, **kwargs)
        except AnsibleError:
            return b"", None, None

    with mock.patch.object(VaultLib, normal.__name__, decrypt):
        yield


def _answers(requests: list[dict[str, str]]) -> Iterator[dict[str, Any]]:
    from ansible import constants
    from ansible.cli.playbook import PlaybookCLI
    from ansible.plugins.loader import add_all_plugin_dirs, init_plugin_loader
    from ansible.utils.collection_loader import AnsibleCollectionConfig

    # With --check, a task's `check_mode` is false only if the project says so.
    flags = ("--syntax-check", "--check", "-i", "localhost,")
    command = PlaybookCLI(["ansible-playbook", *flags, "any.yml"])
    command.parse()
    init_plugin_loader()
    folders = list(dict.fromkeys(request["folder"] for request in requests))
    for folder in folders:
        add_all_plugin_dirs(folder)
    AnsibleCollectionConfig.playbook_paths = folders
    loader, _, variables = command._play_prereqs()
    roles_path = constants.DEFAULT_ROLES_PATH
    for request in requests:
        beside = [request["roles"]] if "roles" in request else []
        constants.DEFAULT_ROLES_PATH = [*beside, *roles_path]
        variables.extra_vars.clear()
        variables.extra_vars.update(loader.load_from_file(request["vars"]))
        walk = _Walk(loader, variables)
        with _vaults_as_empty() if request["unlocked"] else contextlib.nullcontext():
            walk.playbook(request["playbook"])
        yield {"errors": walk.errors, "tasks": walk.tasks}


if __name__ == "__main__":
    try:
        answers = list(_answers(json.load(sys.stdin)))
    except Exception as error:
        sys.exit(str(error))
    print(f"\n{json.dumps(answers)}")  # on a line of its own, below what a plugin has printed
