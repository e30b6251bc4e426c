"""A warm worker runs one task for several hosts, and none of them can tell."""

import sys

import pytest
from ansible.release import __version__

from tests.execution.projects import play

pytestmark = pytest.mark.asyncio(loop_scope="module")

COUNTER = """
    import itertools
    from ansible.plugins.lookup import LookupBase
    COUNT = itertools.count()
    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            return [next(COUNT)]
    class FilterModule:
        def filters(self):
            return {"count_up": lambda _: next(COUNT)}
"""
PROJECT = {
    "site.yml": play("- ping:", "targets"),
    "hosts.ini": f"""
        [targets]
        h[1:6]
        [targets:vars]
        ansible_connection=local
        ansible_python_interpreter={sys.executable}
        shared=[]
    """,
    "playbooks/lookup_plugins/count_up.py": COUNTER,
    "playbooks/filter_plugins/count_up.py": COUNTER,
    "roles/web/tasks/main.yml": """
        - block: [{fail: {}, when: "inventory_hostname == 'h5'"}]
          rescue: [{set_fact: {rescued: true}}]
        - {debug: {}, changed_when: "inventory_hostname != 'h2'", notify: reload}
    """,
    "roles/web/handlers/main.yml": "- {set_fact: {reloaded: '{{ role_name }}'}, listen: reload}",
    "playbooks/more.yml": "- set_fact: {included: '{{ inventory_hostname }}'}",
}
TWO_FORKS = ("-i", "hosts.ini", "--forks", "2")


def gathered(names):
    return f"""
        - run_once: true
          set_fact:
            statebook_seen: "{{{{ dict(names | zip(values)) }}}}"
          vars:
            names: {names}
            values: [{", ".join(f'"{{{{ {column(name)} }}}}"' for name in names)}]
    """


def column(name):
    return f"ansible_play_hosts | map('extract', hostvars, '{name}') | list"


@pytest.mark.skipif(__version__.startswith("2.18."), reason="needs ansible-core 2.19")
async def test_a_task_takes_no_more_processes_than_there_are_forks(site):
    tasks = """
        - set_fact: {pid: "{{ lookup('pipe', 'echo $PPID') }}"}
    """
    facts = await site.facts(tasks + gathered(["pid"]), hosts="targets", arguments=TWO_FORKS)
    assert len(facts["statebook_seen"]["pid"]) == 6
    assert len(set(facts["statebook_seen"]["pid"])) <= 2


async def test_results_are_those_of_a_worker_for_each_host(sites):
    tasks = """
        - fail:
          when: inventory_hostname == 'h3'
        - environment: {WHO: "{{ inventory_hostname }}"}
          block:
            - {shell: "echo $WHO {{ item }}", loop: [a, b], register: shell}
        - set_fact:
            said: "{{ shell.results | map(attribute='stdout') | list }}"
            others: "{{ hostvars.values() | map(attribute='group_names') | list }}"
            grown: "{{ [shared.append(1), shared | length][1] }}"
        - set_fact: {looked_up: "{{ lookup('count_up') }}"}
        - set_fact: {filtered: "{{ 0 | count_up }}"}
        - {ping: {}, throttle: 1}
        - pause: {seconds: 0.01}
        - include_tasks: more.yml
        - set_fact: {rescued: false, reloaded: ""}
        - include_role: {name: web}
        - meta: flush_handlers
    """
    tasks += gathered(["said", "others", "grown", "looked_up", "filtered", "included"])
    tasks += gathered(["rescued", "reloaded"]).replace("_seen", "_role")
    options = {"hosts": "targets", "arguments": TWO_FORKS}
    warm, cold = [await site.tasks(tasks, **options) for site in sites.values()]
    assert (warm.facts, warm.hosts) == (cold.facts, cold.hosts)
    assert warm.facts["statebook_seen"]["said"][2] == ["h4 a", "h4 b"]
    assert warm.facts["statebook_role"]["reloaded"] == ["web", "", "web", "web", "web"]


async def test_a_killed_worker_fails_the_run(site):
    tasks = """
        - debug: {msg: "{{ lookup('pipe', 'kill -9 $PPID') }}"}
          when: inventory_hostname == 'h3'
    """
    result = await site.tasks(tasks, hosts="targets", arguments=TWO_FORKS)
    assert "worker" in result.failure.message
