"""A role finds around it what it finds under ansible-operator."""

from pathlib import Path

import pytest

from statebook.execution import workspaces
from statebook.execution.executors import open_executor
from statebook.execution.run import Run
from statebook.review.project import review
from tests.harness.objects import is_true

FILES = {
    "watches.yaml": """
- group: ${GROUP}
  version: v1
  kind: Cache
  role: ../far/first
  finalizer: {name: example.com/cache, vars: {leaving: true}}
""",
    "ansible.cfg": "[defaults]\nstdout_callback = not_installed\ngathering = explicit\n",
    "../far/first/tasks/main.yml": "- include_role: {name: sibling}\n",
    "../far/sibling/tasks/main.yml": """
- name: Leave a mark
  shell: echo run >> ./mark; truncate -s {{ size | default(0) }} download; cat mark
  register: mark
- set_fact:
    statebook_found:
      password: "{{ lookup('password', 'secret') }}"
      marks: "{{ mark.stdout_lines }}"
      folder: "{{ playbook_dir }}"
      gathered: "{{ 'system' in ansible_facts }}"
- when: ansible_operator_meta is defined
  command:
    argv: [tee, -a, "{{ lookup('env', 'NOTES') }}/{{ meta.namespace }}.{{ meta.name }}/runs"]
    stdin: "{{ {'vars': statebook_found} | to_json }}"
  vars: {meta: "{{ ansible_operator_meta }}"}
""",
}


@pytest.fixture(scope="module")
def sample(new_sample):
    sample = new_sample()
    sample.write(FILES)
    sample.start("--ansible-log-events=nothing", ANSIBLE_DEBUG_LOGS="True")
    return sample


def test_a_roles_folder_is_its_objects_until_that_is_gone(subject, cluster):
    one, other = (subject("Cache", name).create({}) for name in ("one", "other"))
    first, others = one.run(1), other.run(1)
    assert first["password"] != others["password"]

    one.edit(size=workspaces.LIMIT)
    assert one.run(2) == first | {"marks": ["run"] * 2}
    assert "Removed: download." in one.event("FolderTooLarge")[0]["message"]
    folder = Path(first["folder"])
    assert sorted(path.name for path in folder.iterdir()) == ["mark", "secret"]

    one.delete()
    assert one.run(3)["password"] == first["password"]
    cluster.wait_until(lambda: not folder.exists())
    assert Path(others["folder"], "secret").exists()


def test_debug_logs_show_the_output_whatever_else_is_asked(sample, subject):
    subject("Cache").create({}).until(lambda obj: is_true(obj, "Successful"))
    assert "TASK [sibling : Leave a mark]" in sample.operator.output


async def test_a_cold_run_has_the_same_and_gathers_facts_whatever_ansible_cfg_says(
    sample, monkeypatch
):
    monkeypatch.setenv("GROUP", sample.group)
    project = sample.load()
    async with open_executor("cold", project) as executor:
        result = await executor.run(
            Run(project.sdk_watches[0].playbook, as_sdk=True, workspace="a")
        )
        assert result.failure is None
        found = result.facts["statebook_found"]
        assert found["gathered"]
        assert Path(found["folder"], "secret").read_text().strip() == found["password"]
    assert not Path(found["folder"]).exists()


def test_check_finds_the_sibling(sample, monkeypatch):
    monkeypatch.setenv("GROUP", sample.group)
    assert [each for each in review(sample.load()) if "sibling" in str(each)] == []


def test_tidying_counts_small_files_follows_no_link_and_leaves_no_empty_folder(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(workspaces, "LIMIT", 5 * 4096)
    root, folder = tmp_path / "project", tmp_path / "workspace"
    (root / "files").mkdir(parents=True)
    (root / "files/large").write_bytes(bytes(10 * 4096))
    workspaces.write_playbook(folder, "[]", root)
    assert (workspaces.tidy(folder), folder.exists()) == ([], False)

    workspaces.write_playbook(folder, "[]", root)
    (folder / "link").symlink_to(root)
    (folder / "many").mkdir()
    for number in range(5):
        (folder / "many" / str(number)).touch()
    assert workspaces.tidy(folder) == ["many"]
    assert [path.name for path in folder.iterdir()] == ["link"]
    assert (root / "files/large").exists()
