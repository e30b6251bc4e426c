"""`statebook check` on playbooks. One project holds all the mistakes, so Ansible starts once."""

import re

import pytest

from statebook.config.load import load_project
from statebook.lifecycle.observation import Context, observe
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.start import begin_run, playbook_input
from statebook.lifecycle.stored import write_record
from statebook.lifecycle.tracker import Reason
from statebook.review.inputs import INPUTS
from statebook.review.project import review
from tests.authoring.files import REPOSITORY, edit, playbook, write

MISTAKES = {
    "yaml": ("- hosts: localhost\n  tasks:\n    - debug:\n   msg: x\n", r"4: .*YAML"),
    "nohosts": ("- debug: {msg: x}\n", r"1: .*a play starts with `- hosts: localhost`"),
    "indent": (playbook("{debug: , msg: x}"), r"4: .*arguments are indented under"),
    "module": (playbook("ansible.builtin.debgu: {}"), r'4: unknown module "ansible.builtin.debgu"'),
    "collection": (playbook("acme.db.user: {}"), r"4: .*install -p collections acme.db`"),
    "empty": ("", r" the playbook is empty; start it with"),
    "mapping": ("hosts: localhost\n", r"1: a playbook is a list of plays; start it with"),
    "hostless": ("- tasks: []\n", r"1: this play has no `hosts`"),
    "jinja": (playbook("debug: {msg: '{{ a }'}"), r"4: warning: .* is not valid Jinja"),
    "import": (playbook("import_tasks: gone.yml"), r" it imports .*gone.yml, which does not"),
    "installed": (playbook("kubernetes.core.k9s: {}"), r"4: unknown .*; check the spelling$"),
    "role": (playbook("include_role: {name: gone}"), r'4: unknown role "gone"'),
    "include": (playbook("include_tasks: gone.yml"), r'4: the included file "gone.yml" does not'),
    "fact": (playbook("set_fact: {statebook_mesage: x}"), r'4: .*mean "statebook_message"'),
    "freeform": (playbook("set_fact: statebook_next_state=Creatd"), r'4: .*mean "Created"'),
    "prefix": (playbook("set_fact: {statbook_status: {}}"), r'4: warning: .*"statebook_status"'),
    "vars": (playbook("{debug: , vars: {statebook_message: x}}"), r"4: warning: .*set_fact"),
    "value": (playbook("set_fact: {statebook_requeue_after: soon}"), r"4: .*must be a duration"),
    "ours": (playbook("set_fact: {statebook_status: {conditions: []}}"), r"4: .*Statebook itself"),
    "status": (playbook("set_fact: {statebook_status: {ulr: x}}"), r"4: .*has no status.ulr"),
    "move": (playbook("set_fact: {statebook_next_state: Updated}"), r"4: .*Initial may only go"),
    "unplayed": (playbook("set_fact: {statebook_next_state: Creating}"), r"4: .*has no playbook"),
    "branch": (
        playbook("""set_fact: {statebook_next_state: "{{ 'Created' if x else 'Done' }}"}"""),
        r'4: statebook_next_state is "Done", which is no state',
    ),
    "id": (playbook("set_fact: {statebook_external_id: a}"), r"4: warning: .*no ImportRequested"),
    "input": (playbook("debug: {msg: '{{ statebook.nmae }}'}"), r'4: warning: .*mean "name"'),
    "field": (playbook("{debug: , when: statebook.spec.szie}"), r'4: warning: .*mean "size"'),
    "secret": (
        playbook("debug: {msg: '{{ statebook.dependencies.login.key }}'}"),
        r"4: warning: .*declare it under `dependencies`",
    ),
}
SOUND = playbook(
    "set_fact: {statebook_next_state: '{{ chosen }}', status: fine, message: fine}",
    "{set_fact: {statebook_next_state: Updated}, when: statebook.state != 'Initial'}",
    "set_fact: {statebook_status: {url: '{{ statebook.spec.size }}'}}",
    """debug: {msg: "statebook.nope {{ x['statebook.dev/y'] }} {{ statebook.spec.get('z') }}"}""",
    "debug: {msg: '{{ statebook.object.status.statebook.state }}'}",
    "include_tasks: '{{ statebook.spec.size }}.yml'",
    "import_tasks: 'tasks/{{ flavour }}.yml'",
    "own_module: {}",
    "debug: {msg: !unsafe '{{ .Values.statebook.x }}'}",
    "statebook.core.postgres_database: {}",
)
FILES = {
    "sound.yml": SOUND,
    "tasks/plain.yml": "- {include_tasks: plain.yml, when: again}\n",
    "library/own_module.py": "",
    "deep.yml": playbook("include_tasks: tasks/outer.yml"),
    "tasks/outer.yml": "- debug:\n- include_role: {name: two, tasks_from: typo}\n",
    "roles/two/tasks/typo.yml": "- debug:\n- set_fact: {statebook_stauts: {}}\n",
    "roles/two/tasks/create.yml": "- set_fact: {statebook_next_state: Created}\n",
    "roles/two/tasks/drop.yml": "- set_fact: {statebook_next_state: Deleted}\n",
    "shared.yml": playbook("set_fact: {statebook_next_state: Created}"),
}
STATES = {
    **{name: f"{{Initial: {name}.yml}}" for name in (*MISTAKES, "deep")},
    "sound": "{Initial: sound.yml, Created: sound.yml}",
    "shared": "{Initial: shared.yml, DeletionRequested: shared.yml}",
    "two": "{Initial: {role: two, tasksFrom: create},"
    " DeletionRequested: {role: two, tasksFrom: drop}}",
    "foreign": "{Initial: {role: acme.db.user}}",
}
CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.test}
spec:
  group: NAME.test
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: string}}}
            status: {type: object, properties: {url: {type: string}}}
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory, programs):
    entry = "- {{group: {}.test, version: v1, kind: Thing, vars: {{flavour: plain}}, states: {}}}\n"
    files = FILES | {f"{name}.yml": text for name, (text, _) in MISTAKES.items()}
    files |= {f"crds/{name}.yaml": CRD.replace("NAME", name) for name in STATES}
    files["watches.yaml"] = "".join(entry.format(*each) for each in STATES.items())
    root = write(tmp_path_factory.mktemp("mistakes"), files)
    lines = [str(each) for each in review(load_project(root / "watches.yaml"))]
    prefixes = {line: line.removeprefix(f"{root}/").partition(":") for line in lines}
    return lambda name: [rest for file, _, rest in prefixes.values() if file == name]


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_reported_once_with_its_line_and_the_fix(found, name):
    (line,) = found(f"{name}.yml")
    assert re.match(MISTAKES[name][1], line)


def test_what_may_be_right_at_run_time_is_left_alone(found):
    assert found("sound.yml") + found("tasks/plain.yml") == []


def test_dynamic_includes_are_followed(found):
    assert found("roles/two/tasks/typo.yml") == [
        '2: unknown fact "statebook_stauts"; did you mean "statebook_status"?'
    ]


def test_each_task_file_of_a_role_is_judged_by_its_own_state(found):
    assert found("roles/two/tasks/create.yml") + found("roles/two/tasks/drop.yml") == []


def test_an_unconditional_move_must_suit_every_state_that_shares_it(found):
    (line,) = found("shared.yml")
    assert "but DeletionRequested may only go to" in line


def test_a_missing_collection_is_reported_at_the_watch_that_names_its_role(found):
    (line,) = found("watches.yaml")
    assert re.match(rf'{len(STATES)}: unknown role "acme.db.user".*install', line)


def test_the_inputs_that_check_knows_are_those_of_a_run():
    rules, obj = Rules(frozenset(["Initial"])), {"metadata": {"name": "a", "uid": "1"}}
    seen = observe(rules, obj, Context())
    record = begin_run(rules, seen, seen.record, Reason.TRANSITION, 0, "id")
    seen = observe(rules, obj | {"status": {"statebook": write_record(record)}}, Context())
    assert set(playbook_input(seen, {})) == set(INPUTS)


def test_the_bundled_operators_have_no_mistakes(statebook, programs):
    result = statebook("check", "--watches-file", REPOSITORY / "watches.yaml")
    assert (result.status, result.err) == (0, "")


def test_warnings_pass_and_mistakes_do_not(statebook, site, programs):
    edit(site / "playbooks/apply.yml", "statebook.spec.message", "statebook.spec.mesage")
    with (site / "watches.yaml").open("a") as watches:
        watches.write("- {group: old.test, version: v1, kind: Old, playbook: old.yml}\n")
    write(site, {"old.yml": playbook("set_fact: {statebook_anything: 1}")})
    warned = statebook("check")
    assert warned.status == 0
    assert "playbooks/apply.yml:7: warning: statebook.spec.mesage" in warned.err
    assert re.search(r"^warning: .*markUnsafe", warned.err, re.MULTILINE)

    write(site, {"old.yml": playbook("no_such_module: {}")})
    failed = statebook("check")
    assert (failed.status, failed.out) == (2, "")
    assert 'old.yml:4: unknown module "no_such_module"' in failed.err


def test_a_locale_that_ansible_refuses_is_not_blamed_on_the_project(
    statebook, site, monkeypatch, programs
):
    monkeypatch.setenv("LC_ALL", "C")
    assert "set LC_ALL=C.UTF-8" in statebook("check").err
