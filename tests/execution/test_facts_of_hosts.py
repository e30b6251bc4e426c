"""Which value of a fact counts when several hosts, plays or sources set it."""

import pytest

from statebook.execution.events import Notice
from statebook.execution.facts import RunFacts
from tests.execution.projects import both, play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    "playbooks/library/claim.py": """
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({}).exit_json(ansible_facts={"statebook_external_id": "theirs"})
    """,
    "playbooks/values.yml": "statebook_next_state: Ready",
}
TWO_HOSTS = play('- {add_host: {name: "{{ item }}", groups: pair}, loop: [a, b]}')


async def run(site, *plays):
    write(site.root, {"site.yml": TWO_HOSTS + "".join(plays)})
    return await site.run("site.yml")


async def test_the_later_batch_wins(site):
    progress = '- {set_fact: {statebook_status: {at: "{{ inventory_hostname }}"}}, run_once: true}'
    result = await run(site, play(progress, "pair") + "  serial: 1\n")
    assert (result.failure, result.facts) == (None, {"statebook_status": {"at": "b"}})


async def test_the_later_play_wins_even_with_a_value_that_its_host_had_before(site):
    result = await run(
        site,
        play("- set_fact: {statebook_message: first, statebook_permanent_error: true}"),
        play("- set_fact: {statebook_message: second, statebook_permanent_error: false}", "a"),
        play("- set_fact: {statebook_permanent_error: true}"),
    )
    assert result.failure is None
    assert result.facts == {"statebook_message": "second", "statebook_permanent_error": True}


async def test_the_keys_of_the_status_merge(site):
    tasks = """
        - set_fact: {statebook_status: {phase: early, kept: true}}
        - set_fact: {statebook_status: "{{ {inventory_hostname: 'up', 'phase': 'late'} }}"}
    """
    result = await run(site, play(tasks, "pair"))
    assert result.failure is None
    assert result.facts["statebook_status"] == {"phase": "late", "kept": True, "a": "up", "b": "up"}


async def test_hosts_that_differ_on_a_key_in_one_task_are_an_error(site):
    task = '- set_fact: {statebook_status: {leader: "{{ inventory_hostname }}"}}'
    result = await run(site, play(task, "pair"))
    assert result.failure.message == "hosts a and b disagree on statebook_status.leader"


async def test_a_slow_host_does_not_undo_a_later_task():
    facts = RunFacts()
    for host, step, value in [("a", 1, "early"), ("a", 2, "late"), ("b", 1, "early")]:
        facts.assign(host, step, "statebook_message", value)
    assert facts.values == {"statebook_message": "late"}


@both
async def test_a_fact_from_a_module_or_a_file_is_ignored_with_one_notice(site):
    facts = await site.facts("""
        - {name: Claim, claim: {}, no_log: true}
        - {claim: {}}
        - {include_vars: values.yml}
        - {set_fact: {statebook_message: mine, cacheable: true}}
    """)
    assert facts == {"statebook_message": "mine"}
    module, file = site.events_of(Notice)
    assert module.reason == "FactIgnored"
    assert 'statebook_external_id from task "Claim" (playbooks/test.yml:4)' in module.message
    assert "use set_fact" in module.message
    assert "statebook_next_state" in file.message
