"""Prints Ansible's payloads and its view of ssh_args, before the speed-ups and after."""

import hashlib
import json
import re

import ansible.cli.playbook  # noqa: F401
from ansible.executor import module_common
from ansible.playbook.play_context import PlayContext
from ansible.plugins import loader
from ansible.template import Templar

from statebook.execution.warm.internals.remote import repeats

SSH_ARGS = ["", "-C", "-t", "-Ctt", "-o RequestTTY=force", "-o 'requesttty no'", "-oUser=-t", "-tt"]


def payload(text):
    built = module_common.modify_module(
        module_name="ping",
        module_path=PING,
        module_args={"data": text},
        templar=Templar(loader=None),
        task_vars={"ansible_python_interpreter": "python3"},
    )
    timeless = re.sub(rb"\ndate_time=datetime.*", b"", built.b_module_data)
    return built.module_style, hashlib.sha256(timeless).hexdigest()


def pipelines(arguments):
    connection = loader.connection_loader.get("ssh", PlayContext())
    connection.set_options(direct={"ssh_extra_args": arguments, "pipelining": True})
    return connection.is_pipelining_enabled()


def answers():
    return {
        "payloads": [payload(text) for text in ("a", "'\"\\\n é", "a")],
        "pipelines": [pipelines(arguments) for arguments in SSH_ARGS],
    }


loader.init_plugin_loader([])
PING = loader.module_loader.find_plugin("ping", ".py")
ansibles = answers()
assert repeats.wrap_quickly([PING])
assert repeats.parse_ssh_args_once()
print(json.dumps([ansibles, answers()]))
