"""What the project's code reads on import is each run's own, and our Python has many names."""

import os
import sys
from pathlib import Path

import pytest

from statebook.execution.warm.same_python import is_ours
from tests.execution.projects import PROBE, play

PLUGINS = "collections/ansible_collections/my/things/plugins"
READ = "import uuid\nREAD = str(uuid.uuid4())\n"
FILTER = READ + "class FilterModule:\n  def filters(self): return {'read': lambda _: READ}"
LOOKUP = """
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
  def run(self, terms, variables): return [READ]
"""
PROJECT = {
    "ansible.cfg": "[defaults]\nfilter_plugins = filters\nlookup_plugins = lookups\n"
    "vars_plugins = variables\ncallback_plugins = callbacks",
    "playbooks/library/probe.py": PROBE,
    f"{PLUGINS}/module_utils/single.py": READ,
    f"{PLUGINS}/module_utils/package/__init__.py": READ,
    f"{PLUGINS}/modules/read.py": """
        from ansible.module_utils.basic import AnsibleModule
        from ..module_utils import package, single
        AnsibleModule({}).exit_json(read=[single.READ, package.READ])
    """,
    f"{PLUGINS}/action/act.py": """
        from ansible.plugins.action import ActionBase
        from ..module_utils.single import READ
        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None): return {"read": READ}
    """,
    f"{PLUGINS}/lookup/read.py": READ + LOOKUP,
    f"{PLUGINS}/filter/read.py": FILTER,
    "lookups/read.py": READ + LOOKUP,
    "filters/read.py": FILTER,
    "callbacks/read.py": READ
    + "from ansible.plugins.callback import CallbackBase\nclass CallbackModule(CallbackBase):\n"
    + "  def v2_playbook_on_stats(self, stats): self._display.display('read ' + READ)",
    "read.yml": play("""
        - {my.things.read: {}, register: module}
        - {my.things.act: {}, register: action}
        - set_fact:
            statebook_single: "{{ module.read[0] }}"
            statebook_package: "{{ module.read[1] }}"
            statebook_action: "{{ action.read }}"
            statebook_lookup: "{{ lookup('my.things.read') }}"
            statebook_filter: "{{ 0 | my.things.read }}"
            statebook_plain_lookup: "{{ lookup('read') }}"
            statebook_plain_filter: "{{ 0 | read }}"
    """),
}
OURS = Path(sys.executable)


@pytest.mark.asyncio(loop_scope="module")
async def test_no_two_runs_share_what_code_read_on_import(site):
    async def read():
        facts = (await site.run("read.yml")).facts
        return {*facts.items(), *(line for line in site.output if line.startswith("read "))}

    first, second = await read(), await read()
    assert len(first) == 8, "\n".join(site.output)
    assert not first & second


@pytest.mark.asyncio(loop_scope="module")
async def test_another_name_for_our_python_needs_no_payload(site):
    other = OURS.with_name("python" if OURS.name == "python3" else "python3")
    facts = await site.facts(f"""
        - {{probe: {{}}, register: probed, vars: {{ansible_python_interpreter: {other}}}}}
        - set_fact: {{statebook_forked: "{{{{ probed.forked }}}}"}}
    """)
    assert facts == {"statebook_forked": True}


def test_our_python_is_the_same_program_in_the_same_environment(tmp_path):
    (tmp_path / "linked").symlink_to(OURS.parent.parent)
    (tmp_path / "python").symlink_to(OURS)  # which Python starts with no virtual environment
    path = f"{OURS.parent}{os.pathsep}/usr/bin"
    for name in (f"{tmp_path}/linked/bin/python3", "python3", "/usr/bin/env python3"):
        assert is_ours(name, path), name
    for name in (f"{tmp_path}/python", str(OURS.resolve()), f"{OURS} -S", "sh", "absent", ""):
        assert not is_ours(name, path), name
