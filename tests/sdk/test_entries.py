"""Reading such entries, and what `statebook check` says of them."""

import textwrap

import jsonschema
import pytest
import yaml

from statebook.config.load import load_project
from statebook.config.watch import Role
from statebook.config.watches.schema import watches_schema
from statebook.errors import ConfigError
from statebook.styles.sdk.differences import differences
from tests.harness.objects import crd

HEAD = "- group: a.example.com\n  version: v1\n  kind: Cache\n"
STATES = "states: {Initial: a.yml, DeletionRequested: a.yml}\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, files=()):
        usual = {"a.yml": "[]", "roles/cache/tasks/main.yml": "[]"}
        watches = HEAD + textwrap.indent(text, "  ")
        for name, content in {**usual, **dict(files), "watches.yaml": watches}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return load_project(tmp_path / "watches.yaml")

    return loaded


def test_an_entry_with_a_role_is_kept_apart_and_gathers_facts_by_default(load, tmp_path):
    project = load("role: cache\nreconcilePeriod: 0s")
    (watch,) = project.sdk_watches
    assert (project.watches, project.name, watch.period) == ((), "cache.a.example.com", None)
    assert watch.playbook.source == Role(str(tmp_path / "roles/cache"), gathers=True)
    jsonschema.validate(yaml.safe_load(project.watches_file.read_text()), watches_schema())


def test_a_role_is_also_found_in_a_roles_folder_on_the_roles_path(load, tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_ROLES_PATH", str(tmp_path / "shared"))
    (watch,) = load("role: far", {"shared/roles/far/tasks/main.yml": "[]"}).sdk_watches
    assert watch.playbook.source.name == str(tmp_path / "shared/roles/far")


def test_the_environment_fills_in_values_and_cannot_change_the_files_structure(load, monkeypatch):
    odd = 'a: "b" # c\n- d'
    for name, value in {
        "N": "3",
        "OFF": "false",
        "ODD": odd,
        "LIST": "[a, 1]",
        "R": "cache",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UNSET", raising=False)
    variables = """vars: {a: ${N}, b: "${N}", c: x$N, d: ${ODD}, e: ${LIST}, f: '${UNSET} $5'}"""
    (watch,) = load(f"role: ${{R}}\nmanageStatus: ${{OFF}}\n{variables}").sdk_watches
    assert watch.vars == {"a": 3, "b": "3", "c": "x3", "d": odd, "e": ["a", 1], "f": "${UNSET} $5"}
    assert not watch.manage_status
    assert load(STATES + "vars: {a: '${N} $N'}").watches[0].vars == {"a": "${N} $N"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("role: cahce", ':4: unknown role "cahce"; did you mean "cache"?'),
        ("playbook: b.yml", ':4: playbook "b.yml" does not exist'),
        ("role:", "Cache needs a `playbook` or a `role`"),
        ("role: [cache]", "role must be text"),
        ("role: cache\nmanageStatos: true", ':5: unknown key "manageStatos"; did you mean'),
        ("role: cache\nreconcilePeriod: often", "is not a duration"),
        ("role: cache\nfinalizer: {role: cache}", 'finalizer needs "name"'),
        ("role: cache\nfinalizer: {name: a.b/c}", "a finalizer needs a `playbook`, a `role`, or"),
        ("role: cache\nblacklist: [{kind: Secret}]", 'blacklist[0] needs "version"'),
        (STATES + "vars: {a: 'x${A}'}\nformerly: {role: cache}", ":5: ${A} is not replaced"),
        (STATES + "role: cache", ":5: `role` does not go with `states`"),
        (STATES + "formerly: {finalizer: {name: a.b/c, vars: {a: 1}}}", "needs a `playbook` or"),
        (STATES + "formerly: {finalizer: {name: statebook.dev/finalizer, role: cache}}", "its own"),
        (
            "states: {Initial: a.yml}\nformerly: {finalizer: {name: a.b/c, role: cache}}",
            "add a DeletionRequested playbook",
        ),
    ],
)
def test_a_mistake_is_reported_once_with_its_fix(load, text, said):
    with pytest.raises(ConfigError) as raised:
        load(text)
    (line,) = str(raised.value).splitlines()
    assert said in line


def test_differences_name_the_entry_the_field_or_the_line(load):
    definition = crd("a.example.com", "Cache", subresources={})
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "properties": {"ansibleUser": {}, "size": {}}}
    files = {
        "config/crd/bases/cache.yaml": yaml.dump(definition),
        "roles/cache/tasks/main.yml": "- name: Ask\n  uri: {url: 'http://localhost:8888/api'}",
    }
    text = "role: cache\nmaxRunnerArtifacts: 3\nvars: {a: '${NOT_SET_ANYWHERE}'}"
    said = "\n".join(differences(load(text, files)))
    for part in (
        "Cache: Jinja in an object stays text",
        "Cache: a run is ended after 2h",
        "Cache: maxRunnerArtifacts has no effect",
        "Cache: ${NOT_SET_ANYWHERE} is not set",
        "Cache: its CRD has no status subresource",
        "Cache: spec.ansibleUser does not become the variable ansible_user",
        "main.yml:2: the proxy has no fixed port",
    ):
        assert part in said
    assert "spec.size" not in said


def test_what_an_entry_settles_is_no_difference(load):
    (only,) = differences(load("role: cache\nmarkUnsafe: true\ntimeout: 1h"))
    assert "metrics" in only
    assert differences(load(STATES)) == []


@pytest.mark.parametrize("key", ["maxWorkers", "maxConcurrentReconciles", "ansibleVerbosity"])
def test_a_key_that_ansible_operator_ignores_is_accepted_and_reported(load, key):
    assert f"Cache: {key} has no effect" in "\n".join(differences(load(f"role: cache\n{key}: 3")))


def test_a_selector_takes_numbers_and_booleans_for_text(load, monkeypatch):
    monkeypatch.setenv("SHARD", "2")
    expression = "{key: c, operator: In, values: [1, x]}"
    selector = f"{{matchLabels: {{a: true, b: ${{SHARD}}}}, matchExpressions: [{expression}]}}"
    (watch,) = load(f"role: cache\nselector: {selector}").sdk_watches
    assert watch.selector == "a=true,b=2,c in (1,x)"


def test_an_unset_variable_in_a_selector_is_named(load):
    with pytest.raises(ConfigError, match=r"\$\{NOT_SET_ANYWHERE\} is not set here"):
        load("role: cache\nselector: {matchLabels: {tier: ${NOT_SET_ANYWHERE}}}")


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("command: kubectl get pods", "kubectl defaults to the object's namespace"),
        ("command: {argv: [/bin/helm, install, a, b]}", "helm defaults to the object's namespace"),
        ("shell: kubectl -n a get pods | oc apply -f -", "oc defaults to the object's namespace"),
        ("command: kubectl get pods --namespace=a", None),
        ("add_host: {name: db}", "SSH host keys are checked"),
        ("{ping: , delegate_to: db}", "SSH host keys are checked"),
        ("{ping: , delegate_to: localhost}", None),
        ("debug: {msg: {helm.sh/resource-policy: keep}}", "such an object gets no owner"),
    ],
)
def test_a_task_that_would_behave_differently_is_reported(load, task, said):
    project = load("role: cache", {"roles/cache/tasks/main.yml": f"- {task}"})
    found = [line for line in differences(project) if "main.yml:1: " in line]
    assert [said in line for line in found] == ([True] if said else [])


def test_an_ansible_cfg_that_ansible_operator_would_not_read_is_reported(load):
    project = load("role: cache", {"ansible.cfg": "[defaults]\n"})
    assert any(line.startswith("ansible.cfg applies") for line in differences(project))
