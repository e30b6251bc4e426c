"""`check` warns where an object would be Ready with work undone: an unseen edit, a lost handler."""

import re

import pytest

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.review.project import review
from tests.authoring.files import edit, playbook, write

NOTIFY = "{command: date, notify: Restart}"
HOSTS = (
    "dependencies: {ssh: {kind: Secret, name: ssh}}, hosts: {from: spec.hosts, credentials: ssh}"
)
MISSED = "is not in the revision"
WARNED = {
    "script": (playbook("command: sh scripts/run.sh"), rf"4: .*scripts/run.sh {MISSED}"),
    "module": (playbook("slurp: src=/x path={{ playbook_dir }}/a.sql"), rf"4: .*a.sql {MISSED}"),
    "absolute": (playbook("copy: {src: ROOT/a.sql, dest: /x}"), rf'4: .*a.sql" {MISSED}'),
    "image": (playbook("kubernetes.core.helm: {chart_ref: /opt/web}"), rf'4: .*web" {MISSED}'),
    "object": (playbook("include_tasks: '{{ statebook.spec.f }}'"), r"4: .*start it with a folder"),
    "notify": (playbook("debug:", NOTIFY, NOTIFY), r"5: .*force_handlers"),
    "block": (playbook("{block: [{debug: }], notify: Restart}"), r"4: .*force_handlers"),
    "quoted": (playbook(NOTIFY) + "  force_handlers: 'no'\n", r"4: .*force_handlers"),
}
QUIET = (
    playbook(
        NOTIFY,
        "{command: sh scripts/run.sh, vars: {src: scripts/run.sh}}",
        "shell: date > made.txt; cat made.txt",
        "stat: {path: '{{ playbook_dir }}/a.sql'}",
        "command: {cmd: ls roles ., chdir: '{{ playbook_dir }}'}",
        "slurp: {src: ROOT/a.sql}",
        "copy: {src: ROOT/a.sql, dest: /x, remote_src: true}",
        "debug: {msg: \"{{ lookup('file', '/etc/hosts', '/mounted/token') }}\"}",
        "git: {repo: x, dest: /srv/charts}",
        "kubernetes.core.helm: {chart_ref: /srv/charts/web}",
    )
    + "  force_handlers: true\n"
)
FILES = {
    **{f"{name}.yml": text for name, (text, _) in WARNED.items()},
    "quiet.yml": QUIET,
    "fleet.yml": playbook(NOTIFY),
    "computed.yml": playbook("include_tasks: 'engines/{{ statebook.spec.engine }}.yml'"),
    "engines/pg.yml": f"- {NOTIFY}",
    "nested.yml": playbook("include_tasks: steps/one.yml"),
    "steps/one.yml": "- include_tasks: more/two.yml",
    "steps/more/two.yml": "- include_tasks: three.yml",
    "steps/three.yml": "- debug:",
    **dict.fromkeys(["scripts/run.sh", "a.sql", "made.txt", "roles/a/README"], ""),
}


def warnings_in(root):
    return [str(each) for each in review(load_project(root / "watches.yaml")) if each.warning]


@pytest.fixture(scope="module")
def found(tmp_path_factory, programs):
    root = tmp_path_factory.mktemp("losses")
    entry = "- {{group: {0}.test, version: v1, kind: Thing, states: {{Initial: {0}.yml}}}}\n"
    files = {name: text.replace("ROOT", str(root)) for name, text in FILES.items()}
    files["watches.yaml"] = "".join(map(entry.format, [*WARNED, "quiet", "computed", "nested"]))
    files["watches.yaml"] += entry.format("fleet").replace("states:", f"{HOSTS}, states:")
    lines = [line.removeprefix(f"{root}/") for line in warnings_in(write(root, files))]
    return lambda file: [line.partition(":")[2] for line in lines if line.startswith(f"{file}:")]


@pytest.mark.parametrize("name", WARNED)
def test_each_is_one_warning_at_its_task(found, name):
    (line,) = found(f"{name}.yml")
    assert re.match(WARNED[name][1], line)


def test_what_is_covered_written_or_the_machines_own_is_left_alone(found):
    assert found("quiet.yml") + found("computed.yml") == []


def test_a_kind_with_hosts_forces_handlers_by_itself(found):
    assert [line for line in found("fleet.yml") if "force_handlers" in line] == []


def test_a_notify_behind_a_computed_include_is_found(found):
    (line,) = found("engines/pg.yml")
    assert "force_handlers" in line


def test_a_file_that_only_ansible_finds_is_named(found):
    (line,) = found("steps/three.yml")
    assert MISSED in line


def test_ansible_cfg_or_the_environment_can_force_handlers(site, monkeypatch, programs):
    edit(site / "playbooks/apply.yml", "  tasks:\n", f"  tasks:\n    - {NOTIFY}\n")
    assert warnings_in(site) == []
    (site / "ansible.cfg").unlink()
    monkeypatch.setenv("ANSIBLE_FORCE_HANDLERS", "1")
    assert warnings_in(site) == []


def test_a_new_projects_handler_runs_though_a_later_task_fails_once(
    site, cluster, namespace, start_operator
):
    tasks = playbook(
        f"{{copy: {{content: new, dest: {site}/conf}}, notify: Restart, register: conf}}",
        "{fail: , when: conf is changed}",
    )
    handler = f"  handlers: [{{name: Restart, copy: {{content: '', dest: {site}/restarted}}}}]\n"
    write(site, {"playbooks/apply.yml": tasks + handler})
    for file in ("watches.yaml", "crds/site.yaml", "samples/site.yaml"):
        (site / file).write_text((site / file).read_text().replace("web.example", "forced.example"))
    cluster.apply(completed_crds(load_project(site / "watches.yaml")))
    start_operator(site / "watches.yaml", "--namespace", namespace)
    obj = cluster.apply(site / "samples/site.yaml", namespace)
    cluster.wait_ready(obj)
    assert any(event["reason"] == "Failed" for event in cluster.events(obj))
    assert (site / "restarted").exists()
