"""However a module in place ends, its task gets Ansible's own result and the run goes on."""

import pytest

from tests.execution.test_in_place import RESULTS, compare

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    # Only a few names run in place, so this module takes one of them.
    "collections/ansible_collections/operator_sdk/util/plugins/modules/k8s_event.py": """
        #!/usr/bin/python
        import os, sys
        from ansible.module_utils.basic import AnsibleModule
        module = AnsibleModule({"how": {}})
        seen = [os.environ.get("MEDDLED"), os.getcwd() == "/", os.umask(0o777)]
        os.environ["MEDDLED"] = "yes"
        os.chdir("/")
        how = module.params["how"]
        if how == "raise":
            raise ValueError("broken on purpose")
        if how == "exit":
            sys.exit("last words")
        if how == "warn":
            module.warn("take care")
        if how != "return":
            module.exit_json(seen=seen)
    """,
    "ends.yml": """
        - hosts: localhost
          gather_facts: false
          tasks:
            - {name: in ends, operator_sdk.util.k8s_event: {how: "{{ item }}"}, register: r_ends,
               loop: [warn, raise, exit, return], ignore_errors: true}
            - {name: in next, operator_sdk.util.k8s_event: {}, register: r_next}"""
    + RESULTS,
}


async def test_a_module_that_crashes_or_exits_leaves_nothing_for_the_next(sites, tmp_path):
    seen = await compare(sites, tmp_path, "ends.yml")
    first, raised, exited, returned = seen["r_ends"]["results"]
    assert "broken on purpose" in str(raised) and "last words" in str(exited)
    assert returned["failed"]
    assert seen["r_next"]["seen"] == first["seen"]
    assert "warnings" not in seen["r_next"]
