"""Ansible buries the cause in the result of gathering facts, and in the output of a terminal."""

import json

import pytest

from tests.execution.projects import write

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.long]


@pytest.fixture(scope="module")
def machines(start_sshd):
    return start_sshd()


@pytest.mark.parametrize("pipelining", [True, False])
@pytest.mark.parametrize("action", ["gather_facts", "ping"])
async def test_a_missing_sudo_is_named(site, machines, tmp_path, action, pipelining):
    known = write(tmp_path, {"known": machines.known_hosts}) / "known"
    host = {
        "ansible_host": machines[0].address,
        "ansible_port": machines[0].port,
        "ansible_user": machines.user,
        "ansible_ssh_private_key_file": str(machines.key_file),
        "ansible_ssh_common_args": f"-F /dev/null -o UserKnownHostsFile={known}",
        "ansible_pipelining": pipelining,
        "ansible_python_interpreter": "python3",
        "ansible_become_exe": "absent-sudo",
    }
    write(tmp_path, {"hosts.json": json.dumps({"targets": {"hosts": {"one": host}}})})
    inventory = ("-i", str(tmp_path / "hosts.json"))
    result = await site.tasks(f"- {{{action}: , become: true}}", "targets", arguments=inventory)
    assert "absent-sudo" in result.failure.message
