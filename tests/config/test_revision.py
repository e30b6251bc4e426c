import shutil

import pytest

from statebook.config.load import load_project

KEYS = "states: {Initial: playbooks/db.yml}\nvars: {hook: drain, extra: chosen.yml}"
COLLECTION = "collections/ansible_collections/acme/db"
USED = {
    "playbooks/db.yml": """
        - import_playbook: first.yml
        - hosts: localhost
          vars_files: [vars/db.yml]
          roles: [{role: database}]
          tasks:
            # See other.yml
            - name: Unlike other.yml
              ansible.builtin.include_tasks: {file: tasks/shared.yml}
            - include_tasks: "engines/{{ engine }}.yml"
            - include_tasks: "{{ extra }}"
            - include_role: {name: "{{ hook }}"}
            - copy: {src: "{{ playbook_dir }}/../seed.sql", dest: written.txt}
            - own_module: {text: "{{ lookup('template', 'page.j2') | shout }}"}
            - acme.db.user: {password: !vault x}
    """,
    "playbooks/first.yml": "- hosts: localhost",
    "playbooks/chosen.yml": "[]",
    "playbooks/vars/db.yml": "a: 1",
    "playbooks/group_vars/all.yml": "a: 1",
    "playbooks/tasks/shared.yml": "- import_tasks: deeper.yml",
    "playbooks/tasks/deeper.yml": "- import_tasks: shared.yml",
    "playbooks/engines/postgres.yml": "[]",
    "playbooks/templates/page.j2": "{% include 'part.j2' %}",
    "playbooks/templates/part.j2": "text",
    "playbooks/library/own_module.py": "from ansible.module_utils.sql import quote\n",
    "playbooks/module_utils/sql.py": "",
    "playbooks/filter_plugins/text.py": "filters = {'shout': str.upper}\n",
    "seed.sql": "",
    "roles/database/tasks/main.yml": "[]",
    "roles/database/files/any.bin": "\0",
    "roles/database/meta/main.yml": "dependencies: [base]",
    "roles/base/defaults/main.yml": "a: 1",
    "roles/drain/tasks/main.yml": "[]",
    f"{COLLECTION}/plugins/modules/user.py": "from ..module_utils import (\n    pg,\n)\n",
    f"{COLLECTION}/plugins/module_utils/pg.py": "",
}
UNUSED = [
    "playbooks/other.yml",
    "playbooks/written.txt",
    "playbooks/templates/other.j2",
    "playbooks/library/other_module.py",
    "playbooks/library/__pycache__/own_module.cpython-311.pyc",
    "playbooks/engines/.#postgres.yml",
    "roles/other/tasks/main.yml",
    "roles/database/README.md",
    "roles/database/molecule/default/converge.yml",
    "roles/database/tasks/main.yml~",
    "roles/database/tasks/.main.yml.swp",
    "roles/database/files/.DS_Store",
    f"{COLLECTION}/plugins/modules/other.py",
]


@pytest.fixture
def revision(folder):
    folder.write(USED)
    return lambda keys=KEYS: folder.watch(keys).revision


def test_every_file_that_is_pulled_in_changes_the_revision(folder, revision):
    after = revision()
    for name in USED:
        before = after
        with (folder.root / name).open("a") as file:
            file.write("\n# edited\n")
        after = revision()
        assert after != before, name


def test_no_other_file_changes_it(folder, revision):
    before = revision()
    for name in UNUSED:
        folder.write({name: "[]"})
        assert revision() == before, name


def test_vars_and_the_states_playbooks_change_it_but_timing_does_not(revision):
    assert revision(KEYS + "\ntimeout: 1m\npollInterval: 1s") == revision()
    assert revision(KEYS.replace("{hook", "{port: 1, hook")) != revision()
    one, other = "{Initial: a.yml, Created: b.yml}", "{Initial: b.yml, Created: a.yml}"
    assert revision(f"states: {one}") != revision(f"states: {other}")
    assert revision(f"states: {one}\nvars: {{a: 1, b: 2}}") == revision(
        f"vars: {{b: 2, a: 1}}\nstates: {one}"
    )


def test_it_is_the_same_in_another_checkout_with_other_line_ends(
    folder, revision, tmp_path_factory
):
    before, copy = revision(), tmp_path_factory.mktemp("else[w]here") / "templates"
    shutil.copytree(folder.root, copy)
    for name in USED:
        (copy / name).write_bytes((copy / name).read_bytes().replace(b"\n", b"\r\n"))
    assert load_project(copy / "watches.yaml").watches[0].revision == before


def test_a_broken_playbook_or_a_link_loop_still_has_a_revision(folder, revision):
    before = revision()
    (folder.root / "roles/database/files/loop").symlink_to(folder.root / "roles/database/files")
    assert revision() == before
    folder.write({"playbooks/first.yml": "a: [b"})
    assert revision() != before
