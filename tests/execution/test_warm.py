"""The warm process: what makes it start afresh, be replaced, or give way to the cold executor."""

import asyncio
import shutil

import psutil
import pytest
import pytest_asyncio

from tests.execution.projects import PROBE, open_site, play, until, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PLUGINS = "collections/ansible_collections/my/things/plugins"
PROBING = """
    - {probe: {}, register: probed}
    - set_fact: {statebook_forked: "{{ probed.forked }}"}
"""


def versioned(word):
    return {
        f"{PLUGINS}/module_utils/word.py": f"""
            import os, random
            WORD = os.environ.get("SAY", {word!r})
            OWN = random.Random()
        """,
        f"{PLUGINS}/modules/say.py": f"""
            from ansible.module_utils.basic import AnsibleModule
            from ..module_utils.word import OWN, WORD
            AnsibleModule({{}}).exit_json(words=[WORD, {word!r}], random=OWN.random())
        """,
        "roles/say/tasks/main.yml": f"- set_fact: {{statebook_role: {word}}}",
        "say.yml": play(f"""
            - {{my.things.say: {{}}, register: said}}
            - import_role: {{name: say}}
            - set_fact:
                statebook_playbook: {word}
                statebook_module: "{{{{ said.words }}}}"
                statebook_random: "{{{{ said.random }}}}"
        """),
    }


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory, programs):
    files = {"playbooks/library/probe.py": PROBE, **versioned("old")}
    async with open_site("warm", write(tmp_path_factory.mktemp("project"), files)) as opened:
        yield opened


async def test_a_loaded_librarys_own_random_generator_differs_between_runs(site):
    first, second = [(await site.run("say.yml")).facts["statebook_random"] for _ in range(2)]
    assert first != second


async def test_a_variable_that_loaded_code_read_on_import_still_takes_effect(site):
    result = await site.run("say.yml", environment={"SAY": "asked"})
    assert result.facts["statebook_module"] == ["asked", "old"]


async def test_a_roles_plugin_replaces_a_built_in_one_that_was_loaded(site):
    plugin = """
        from ansible.plugins.action import ActionBase
        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                return {"own": True}
    """
    files = {"roles/over/action_plugins/include_vars.py": plugin, "roles/over/tasks/main.yml": "[]"}
    write(site.root, files)
    facts = await site.facts("""
        - import_role: {name: over}
        - {action: include_vars, register: answer}
        - set_fact: {statebook_own: "{{ answer.own }}"}
    """)
    assert facts == {"statebook_own": True}


async def test_a_collection_beside_a_playbook_wins_over_a_loaded_one(site):
    write(site.root / "beside", versioned("beside"))
    assert (await site.run("beside/say.yml")).facts["statebook_module"] == ["beside", "beside"]


async def test_the_next_run_sees_an_edited_playbook_role_and_module(site):
    assert (await site.run("say.yml")).facts["statebook_module"] == ["old", "old"]
    write(site.root, versioned("new"))
    facts = (await site.run("say.yml")).facts
    assert facts["statebook_module"] == ["new", "new"]
    assert facts["statebook_role"] == facts["statebook_playbook"] == "new"


async def test_the_next_run_sees_a_project_folder_that_was_replaced(site, tmp_path):
    old = site.root.rename(tmp_path / "old")
    shutil.copytree(old, site.root)
    shutil.rmtree(old)
    write(site.root, versioned("cloned"))
    others = set(psutil.Process().children())
    facts = (await site.run("say.yml")).facts
    assert (facts["statebook_role"], facts["statebook_module"]) == ("cloned", ["cloned", "cloned"])
    (site.launcher,) = set(psutil.Process().children()) - others


async def test_a_dead_warm_process_is_replaced_and_its_runs_go_on(site, tmp_path, caplog):
    wait = f"- shell: 'touch {tmp_path}/in; until [ -e {tmp_path}/go ]; do sleep 0.1; done'"
    write(site.root, {"wait.yml": play(wait)})
    going = asyncio.create_task(site.run("wait.yml"))
    await until((tmp_path / "in").exists)
    site.launcher.kill()
    assert await site.facts(PROBING) == {"statebook_forked": True}
    (tmp_path / "go").touch()
    assert (await going).failure is None
    assert "replacing it" in caplog.text


async def test_an_ansible_that_fails_the_check_gets_one_warning_and_cold_runs(
    tmp_path, monkeypatch, caplog, programs
):
    other_version = """
        import sys
        if "warm" in sys.orig_argv:
            import ansible.cli, ansible.executor.module_common as changed
            changed._get_shebang = lambda other, parameters: None
    """
    write(tmp_path, {"site/sitecustomize.py": other_version, "playbooks/library/probe.py": PROBE})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    async with open_site("warm", tmp_path) as site:
        assert await site.facts(PROBING) == {"statebook_forked": False}
    (warning,) = caplog.messages
    assert "Using the cold executor" in warning
    assert "_get_shebang takes other parameters" in warning
