"""However a playbook names a file, it is in the revision. What a playbook writes never is."""

import json
import random

import pytest

from statebook.config.ansible.layout import Layout
from statebook.config.ansible.sources import find_sources
from statebook.config.load import load_project
from statebook.scaffold.names import NewKind
from statebook.scaffold.projects import new_project
from tests.authoring.files import playbook
from tests.config.test_revision import KEYS, USED

CHART = {"charts/web/Chart.yaml": "dependencies: [{name: r}]", "charts/web/templates/a.yaml": ""}
OVERLAY = {
    "k/prod/kustomization.yaml": "resources: [../base]\nconfigMapGenerator: [{envs: [.env]}]",
    "k/prod/.env": "",
    "k/base/kustomization.yaml": "configMapGenerator: [{files: [a=../a.conf]}]",
    "k/a.conf": "",
}
BYSTANDERS = ["p/other.yml", "p/other.txt", "p/files/other.txt", "charts/db/Chart.yaml"]
BYSTANDERS += ["k/dev/kustomization.yaml", "roles/r/tasks/main.yml"]
F, ROLE = ["p/f.yml"], ["roles/db_pg/tasks/main.yml"]
A, AB = ["p/files/a.txt"], ["p/files/a.txt", "p/files/b.txt"]
WEB = "{{ playbook_dir }}/../charts/web"
FORMS = [
    ("action: include_tasks f.yml", F),
    ("local_action: ansible.builtin.include_tasks file=f.yml", F),
    ("action: {module: include_tasks, file: f.yml}", F),
    ("action: {module: include_tasks, args: {file: f.yml}}", F),
    ("{include_tasks: , args: {file: f.yml}}", F),
    ("block: [{block: [{action: import_tasks f.yml}]}]", F),
    ("copy: mode=0644 owner=me src=a.txt dest=/x", A),
    ("copy: dest=/x src='a b.txt'", ["p/a b.txt"]),
    ("copy: src={{ playbook_dir }}/files/a.txt dest=/x", A),
    ("include_role: tasks_from=main name=db_pg", ROLE),
    ("include_role: {name: 'db_{{ engine }}'}", ROLE),
    ("include_role: {name: '{{ version }}/db'}", ["roles/v2/db/tasks/main.yml"]),
    ("action: own a=1", ["p/library/own.py"]),
    ("{debug: , with_own: [a]}", ["p/lookup_plugins/own.py"]),
    (f"kubernetes.core.helm: {{chart_ref: '{WEB}'}}", CHART),
    ("kubernetes.core.helm: chart_ref=../charts/web", CHART),
    ("helm_template: {chart_ref: '{{ playbook_dir | dirname }}/charts/web'}", CHART),
    (f"{{helm: {{chart_ref: '{{{{ c.path }}}}'}}, vars: {{c: {{path: '{WEB}'}}}}}}", CHART),
    ("helm: {chart_ref: \"{{ [playbook_dir, '..', 'charts/web'] | path_join }}\"}", CHART),
    ("helm: {chart_ref: ../charts/web, chart_repo_url: 'https://example.com'}", []),
    (
        "helm: {chart_ref: app}",
        {"p/app/Chart.yaml": "dependencies: [{repository: 'file://../../charts/web'}]"} | CHART,
    ),
    ("helm: {chart_ref: '{{ playbook_dir }}'}", ["p/Chart.yaml", "p/templates/a.yaml"]),
    ("helm: {chart_ref: a/b, values_files: [f.yml, '{{ playbook_dir }}/files/a.txt']}", F + A),
    ("{helm: {values_files: \"{{ v + ['f.yml'] }}\"}, vars: {v: [files/a.txt]}}", F + A),
    ("command: helm upgrade web ../charts/web --values=f.yml", CHART | {"p/f.yml": ""}),
    ("shell: {cmd: kubectl apply -k prod, chdir: ../k}", OVERLAY),
    ("k8s: {definition: \"{{ lookup('kubernetes.core.kustomize', dir='k/prod') }}\"}", OVERLAY),
    ("debug: {msg: \"{{ q('kustomize', dir=playbook_dir ~ '/../k/prod') }}\"}", OVERLAY),
    ("debug: {msg: \"{{ lookup('ini', 'user', file='a.txt') }}\"}", A),
    ("debug: {msg: \"{{ lookup('ini', 'user section=db file=a.txt') }}\"}", A),
    ("debug: {msg: \"{{ lookup('unvault', 'a.txt') }}\"}", A),
    ("{debug: , when: \"lookup('file', (n | trim) ~ '.txt')\", vars: {n: a}}", A),
    ("{debug: {msg: \"{{ lookup('file', item) }}\"}, loop: [a.txt, b.txt]}", AB),
    ("{copy: {src: '{{ item }}'}, with_items: [a.txt, [b.txt]]}", AB),
    ("{copy: {src: '{{ item.from }}'}, loop: '{{ l }}', vars: {l: [{from: a.txt}]}}", A),
    ("{copy: {src: '{{ f }}'}, loop: [a.txt], loop_control: {loop_var: f}}", A),
    ("{copy: {src: '{{ item.value }}'}, with_dict: {one: a.txt}}", A),
    ("{copy: {src: '{{ item.0 }}'}, with_nested: [[a.txt, b.txt], [x]]}", AB),
    ("{debug: , with_first_found: [{files: [a.txt], paths: [deep]}]}", ["p/deep/a.txt"]),
    ("{debug: , with_community.general.filetree: deep}", ["p/deep/a.txt"]),
    ("copy: {src: \"{{ chosen | default('a.txt') }}\"}", A),
    ("copy: {src: \"{{ 'a.txt' if x else 'b.txt' }}\"}", AB),
    ("{include_tasks: f.yml, loop: [a.txt]}", {"p/f.yml": "- copy: src={{ item }}", A[0]: ""}),
    ("template: {src: t.yml}", {"p/t.yml": "{% include 'files/a.txt' %}", A[0]: ""}),
    ("{copy: {src: '{{ a }}'}, vars: {a: '{{ b }}', b: '{{ a }}'}}", []),
    ("copy: {src: f.yml, dest: f.yml}", F),
    ("{command: terraform apply, vars: {src: infra/*.tf}}", ["p/infra/a.tf"]),
    ("shell: rsync src=other.txt", []),
    ("debug: {msg: src=other.txt}", []),
]


def sources_of(folder, files, *tasks):
    folder.write(dict.fromkeys(BYSTANDERS, "") | {"p/main.yml": playbook(*tasks)})
    folder.write(files if isinstance(files, dict) else dict.fromkeys(files, ""))
    watch = folder.watch("states: {Initial: p/main.yml}")
    found = find_sources(watch.playbooks.values(), {}, Layout(folder.root))
    return {str(path.relative_to(folder.root)) for path in found} - {"p/main.yml"}


@pytest.mark.parametrize(("task", "files"), FORMS, ids=[task for task, _ in FORMS])
def test_a_task_brings_in_its_files_and_no_others(folder, task, files):
    assert sources_of(folder, files, task) == set(files)


def test_one_tasks_loop_is_not_anothers(folder):
    tasks = "{file: {path: '{{ item }}'}, loop: [files]}", "{copy: 'src={{ item }}', loop: [a.txt]}"
    assert sources_of(folder, A, *tasks) == set(A)


@pytest.mark.parametrize(
    ("writer", "written"),
    [
        ("copy: {content: x, dest: '{{ playbook_dir }}/v.yml'}", "p/v.yml"),
        ("template: src=/v.j2 dest=v.yml", "p/v.yml"),
        ("lineinfile: {path: v.yml}", "p/v.yml"),
        ("shell: date > v.yml", "p/v.yml"),
        ("copy: {dest: 'v-{{ statebook.name }}.yml'}", "p/v-shop.yml"),
        (f"copy: {{src: /b.yaml, dest: '{WEB}/templates'}}", "charts/web/templates/b.yaml"),
        (f"git: {{dest: '{WEB}/charts/db'}}", "charts/web/charts/db/Chart.yaml"),
        (f"helm: {{chart_ref: '{WEB}', dependency_update: true}}", "charts/web/charts/db-1.tgz"),
        (f"helm: {{chart_ref: '{WEB}', dependency_update: true}}", "charts/web/Chart.lock"),
    ],
)
def test_what_a_playbook_writes_stays_out_though_it_is_read(folder, writer, written):
    reader = f"helm: {{chart_ref: '{WEB}', values_files: [v.yml, 'v-{{{{ x }}}}.yml']}}"
    tasks = writer, reader, "k8s: {src: v.yml}"
    assert sources_of(folder, CHART | {written: ""}, *tasks) == set(CHART)


@pytest.mark.parametrize("dest", ["{{ playbook_dir }}", "{{ x }}.yml", WEB + "/{{ x }}.yaml"])
def test_a_loosely_named_destination_takes_out_no_source(folder, dest):
    tasks = f"unarchive: {{dest: '{dest}'}}", f"helm: {{chart_ref: '{WEB}', values_files: [f.yml]}}"
    assert sources_of(folder, CHART | {"p/f.yml": ""}, *tasks) == {*CHART, "p/f.yml"}


def test_no_task_is_so_odd_that_the_project_does_not_load(folder):
    """A broken playbook is for Ansible to report, when its state is reached."""
    keys = "action local_action args module vars loop with_items loop_control loop_var block hosts"
    keys += " copy src dest shell chdir helm chart_ref dep_up include_tasks include_role name"
    keys += " roles paths files set_fact a item"
    words = [None, 1, True, "", ".", "..", "/", "*", "\0", "a=", "x > ", "helm -f ", "x" * 300]
    words += ["{{", "{% if %}", "{{ a }}", "{{ item.a[0] + [1] }}", "{{ {[]: a} }}", "a.b.c"]
    words += ["{{ [] | path_join }}", "{{ a | ternary }}", "{{ 1.5 ~ none }}", "{{ a[1:] }}"]
    words += ["{{ role_path }}", "{{ lookup('file', ) }}", "q('ini', a, file=[a]", "{{ a if a }}"]
    chance = random.Random(1)

    def odd(depth):
        if not depth or chance.random() < 0.5:
            return chance.choice(words)
        items = {key: odd(depth - 1) for key in chance.sample(keys.split(), 3)}
        return items if chance.random() < 0.7 else list(items.values())

    tasks = [{key: odd(2) for key in chance.sample(keys.split(), 3)} for _ in range(150)]
    folder.write({"a.yml": json.dumps(tasks), "files/a": ""})
    assert folder.watch("states: {Initial: a.yml}").revision


def test_the_revision_is_the_one_that_the_first_release_computed(folder):
    """Another value would run every settled object's playbook on an upgrade."""
    folder.write(USED)
    assert folder.watch(KEYS).revision == "5b8e42cd7dfba21d"
    files = new_project(NewKind("web.example.com", "Site"))
    folder.write({name: text.decode() for name, text in files.items()})
    assert load_project(folder.root / "watches.yaml").watches[0].revision == "b6cea2c86781b6d2"
