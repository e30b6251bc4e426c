"""Rewords Ansible's commonest errors so that they say what to do."""

import re
import sys
from pathlib import Path

from statebook.config.files.mistakes import shown

_NO_MODULE = re.compile(r"couldn't resolve module/action '([^']+)'")
_NO_ROLE = re.compile(r"the role '([^']+)' was not found", re.IGNORECASE)
_NO_FILE = re.compile(r"Could not find or access '([^']+)'")
_PLAY = "`- hosts: localhost`, with its tasks under `tasks`"
_REWORDED = {
    "Empty playbook": f"the playbook is empty; start it with {_PLAY}",
    "must be a list of plays": f"a playbook is a list of plays; start it with {_PLAY}",
    "no vault secrets": "it uses a vault; say where the password is with `vaultPassword`",
    "missing quotes around a template": 'not valid YAML: quote a value that starts with "{{"',
}
_FIXES = {
    "is not a valid attribute for a Play": f"a play starts with {_PLAY}",
    "conflicting action statements": "a module's arguments are indented under its name",
}


def with_fix(message: str) -> str:
    if found := _NO_MODULE.search(message):
        return _unknown("module", found[1], "library/")
    if found := _NO_ROLE.search(message):
        return _unknown("role", found[1], "roles/")
    if found := _NO_FILE.search(message):
        return f"it imports {shown(Path(found[1]))}, which does not exist"
    for sign, fix in _FIXES.items():
        if sign in message:
            return f"{message.rstrip('.')}; check the spelling, and note that {fix}"
    return next((text for sign, text in _REWORDED.items() if sign in message), message)


def _unknown(what: str, name: str, home: str) -> str:
    message, collection = f'unknown {what} "{name}"; check the spelling', name.split(".")[:2]
    if name.count(".") < 2 or "/" in name:
        return f"{message}, or put it in {home}"
    packaged = (Path(folder, "ansible_collections", *collection).is_dir() for folder in sys.path)
    if name.startswith(("ansible.builtin.", "statebook.core.")) or any(packaged):
        return message
    install = f"ansible-galaxy collection install -p collections {'.'.join(collection)}"
    return f"{message}, or run `{install}`"
