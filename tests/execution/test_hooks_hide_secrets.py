"""The hooks that hide secrets read results in a shape that each ansible-core release changes."""

import pytest

from statebook.execution.events import Diff

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    "playbooks/library/edit_secret.py": """
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        diff = {"before": {"data": {"pin": "Former" + "1"}}, "after": {"data": {"pin": "Next" * 2}}}
        AnsibleModule({}).exit_json(changed=True, result={"kind": "Secret"}, diff=diff)
    """
}


async def test_a_secrets_diff_is_hidden_but_can_still_be_registered(site):
    tasks = """
        - {edit_secret: {}, register: one}
        - {edit_secret: {}, register: many, loop: [a, b]}
        - set_fact:
            statebook_lengths: "{{ [one, many.results.1] | map(attribute='diff.after.data.pin')
              | map('length') | list }}"
    """
    assert (await site.facts(tasks, diff=True))["statebook_lengths"] == [8, 8]
    assert sum(diff.text.count("******** (new)") for diff in site.events_of(Diff)) == 3
    assert "Former1" not in repr(site.events) and "NextNext" not in repr(site.events)


async def test_a_secret_fact_is_hidden_from_the_loop_that_sets_it(site):
    tasks = """
        - set_fact: {statebook_secrets: ["{{ item }}"]}
          loop: ["{{ 'Bravo' ~ 222 }}", "{{ 'Delta' ~ 333 }}"]
        - pause: {seconds: 1}
    """
    await site.facts(tasks, arguments=("-v",))
    assert "item=********" in repr(site.events)
    assert "Bravo222" not in repr(site.events) and "Delta333" not in repr(site.events)
