"""In a warm run only a host's first command starts ssh, and the rest give the same results."""

import json
import os
import shutil

import pytest

from tests.execution.projects import play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    "site.yml": play("- command: id", "targets"),
    "ansible.cfg": "[ssh_connection]\npipelining = true\nusetty = false\n",
}
COMMANDS = """
    - raw: "true"
    - raw: "{{ item }}"
      loop:
        - echo out; echo err >&2; exit 3
        - head -c 300000 /dev/zero | tr '\\0' o; head -c 300000 /dev/zero | tr '\\0' e >&2
        - printf 'café "$HOME"'
        - exit 255
        - kill -9 $$
      register: raw
      ignore_errors: true
      ignore_unreachable: true
    - command: {cmd: wc -c, stdin: "{{ 'x' * 300000 }}"}
      register: counted
    - set_fact:
        statebook_results: >-
          [{% for each in raw.results + [counted] %}
          {{ [each.rc | default(none), each.unreachable | default(false),
              (each.stdout | default("") ~ "|" ~ each.stderr | default("")) | hash] | to_json }},
          {% endfor %}]
"""


@pytest.fixture(scope="module")
def machines(start_sshd):
    return start_sshd()


@pytest.fixture
def run(site, machines, tmp_path):
    """Returns the result, and how often ssh was started."""
    log = tmp_path / "started"
    write(tmp_path, {"ssh": f'#!/bin/sh\necho >> {log}\nexec {shutil.which("ssh")} "$@"\n'})
    (tmp_path / "ssh").chmod(0o755)

    async def run(tasks, options=""):
        known = write(tmp_path, {"known": machines.known_hosts, "started": ""}) / "known"
        host = {
            "ansible_host": machines[0].address,
            "ansible_port": machines[0].port,
            "ansible_user": machines.user,
            "ansible_ssh_private_key_file": str(machines.key_file),
            "ansible_ssh_common_args": f"-F /dev/null -o UserKnownHostsFile={known} {options}",
        }
        write(tmp_path, {"hosts.json": json.dumps({"targets": {"hosts": {"one": host}}})})
        result = await site.tasks(
            tasks,
            "targets",
            arguments=("-i", str(tmp_path / "hosts.json")),
            environment={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        )
        return result, len(log.read_text())

    return run


async def test_results_are_those_that_ssh_gives(run):
    ours, started = await run(COMMANDS)
    # An option that is not known to be harmless leaves every command to ssh.
    theirs, started_by_ansible = await run(COMMANDS, "-o SendEnv=NOTHING")
    assert (ours.failure, ours.facts) == (None, theirs.facts)
    assert "[3, false" in str(ours.facts["statebook_results"]).lower()
    assert (started, started_by_ansible > 6) == (1, True)


async def test_a_connection_that_is_cut_fails_its_task_and_the_next_makes_another(run):
    result, started = await run("""
        - raw: "true"
        - raw: echo >> tries; kill -9 $PPID
          ignore_unreachable: true
          register: cut
        - raw: wc -l < tries
          register: tries
        - set_fact: {statebook_seen: "{{ [cut.unreachable, tries.stdout | int] }}"}
    """)
    assert (result.facts, started) == ({"statebook_seen": [True, 1]}, 2)
