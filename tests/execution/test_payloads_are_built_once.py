"""The warm launcher builds each module's AnsiballZ archive, and runs only add their arguments."""

import pytest

from tests.execution.projects import both, open_site, play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

MODULE = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    module = AnsibleModule({"text": {}})
    from %s import WORD
    module.exit_json(said=f"{WORD} {module.params['text']}")
"""
SUPPORT = "collections/ansible_collections/acme/box/plugins/module_utils/word.py"
# With a variable that Python reads as it starts, a local module needs a payload too.
TASKS = """
    - acme.box.say: {text: "{{ text }}"}
      environment: {PYTHONHASHSEED: "1"}
      register: result
    - set_fact: {statebook_said: "{{ result.said }}"}
"""
PROJECT = {
    "site.yml": play(TASKS, "targets"),
    SUPPORT: "WORD = 'hello'",
    "collections/ansible_collections/acme/box/plugins/modules/say.py": MODULE
    % "ansible_collections.acme.box.plugins.module_utils.word",
    "roles/own/module_utils/basic.py": """
        import json, sys
        class AnsibleModule:
            params = {"text": "from the role"}
            def __init__(self, *args, **kwargs): pass
            def exit_json(self, **result): print(json.dumps(result)); sys.exit(0)
    """,
    "roles/own/tasks/main.yml": "[]",
}


async def said(site, text, tasks=TASKS):
    facts = await site.facts(tasks, inputs={"text": text}, arguments=("-vvvvv",))
    built = any("Including module_utils file" in line for line in site.output)
    return facts["statebook_said"], built


@both
async def test_no_warm_run_builds_one_or_sees_another_runs_arguments(site, sites):
    is_cold = site is sites["cold"]
    assert await said(site, "first") == ("hello first", is_cold)
    if not is_cold:
        assert await said(site, "second") == ("hello second", False)


async def test_a_roles_own_module_utils_get_into_the_payload(site):
    tasks = "\n    - include_role: {name: own}" + TASKS
    assert await said(site, "ignored", tasks) == ("hello from the role", True)


@pytest.mark.long
async def test_an_edit_of_module_utils_reaches_the_next_run(tmp_path, programs):
    async with open_site("warm", write(tmp_path, PROJECT)) as site:
        assert await said(site, "you") == ("hello you", False)
        write(tmp_path, {SUPPORT: "WORD = 'goodbye'"})
        assert await said(site, "you") == ("goodbye you", False)
