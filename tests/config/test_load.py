from pathlib import Path

import jsonschema
import pytest

from statebook.config.files.documents import read_documents
from statebook.config.load import load_project
from statebook.config.watch import Dependency, Playbook, Role
from statebook.config.watches.schema import watches_schema
from statebook.errors import ConfigError
from statebook.lifecycle.machine import LIFECYCLE
from statebook.lifecycle.rules import Guard, Names

MINIMAL = "states: {Initial: a.yml}\n"
EVERYTHING = """
    states:
      Initial: a.yml
      creating: {playbook: b.yml, timeout: 30s}
      Created: {role: database, tasksFrom: update}
      deletion_requested: b.yml
    dependencies:
      password: {kind: Secret, nameFrom: spec.secretRef.name, optional: true}
      ca: {kind: ConfigMap, name: root.ca, neededForDeletion: false}
    vars: {port: 5432}
    selector:
      matchLabels: {example.com/tier: gold}
      matchExpressions:
        - {key: zone, operator: In, values: [a, b]}
        - {key: old, operator: DoesNotExist}
    timeout: 1h30m
    pollInterval: 0.5
    reapplyPeriod: 1h
    watchDependentResources: false
    names: {finalizer: example.com/finalizer}
    guards:
      - {fields: ['metadata.labels["a.b/c"]'], lockedIn: [creating]}
    permissions:
      - {apiGroups: [""], resources: [pods], verbs: [get]}
"""


def test_the_smallest_entry_gets_the_defaults(folder):
    watch = folder.watch(MINIMAL + "vars:\nselector:\nconversions:")
    assert watch.playbooks == {"Initial": Playbook(folder.root / "a.yml", 600)}
    assert (watch.rules.poll_interval, watch.rules.reapply_period) == (5, None)
    assert watch.rules.machine is LIFECYCLE
    assert (watch.selector, watch.watch_children, watch.converts) == ("", True, False)


def test_every_key_arrives(folder):
    folder.write({"roles/database/tasks/update.yml": "[]"})
    watch = folder.watch(EVERYTHING)
    update = Playbook(Role(str(folder.root / "roles/database"), "update"), 5400)
    assert watch.playbooks == {
        "Initial": Playbook(folder.root / "a.yml", 5400),
        "Creating": Playbook(folder.root / "b.yml", 30),
        "DeletionRequested": Playbook(folder.root / "b.yml", 5400),
        **dict.fromkeys(["Created", "Updated", "Imported"], update),
    }
    assert watch.rules.playbooks == set(watch.playbooks)
    assert watch.dependencies == {
        "password": Dependency("Secret", name_from=("spec", "secretRef", "name"), optional=True),
        "ca": Dependency("ConfigMap", "root.ca", needed_for_deletion=False),
    }
    assert (watch.vars, watch.watch_children) == ({"port": 5432}, False)
    assert watch.selector == "example.com/tier=gold,zone in (a,b),!old"
    assert (watch.rules.poll_interval, watch.rules.reapply_period) == (0.5, 3600)
    assert watch.rules.names == Names(finalizer="example.com/finalizer")
    assert watch.rules.guards == (Guard((("metadata", "labels", "a.b/c"),), {"Creating"}),)
    assert watch.permissions == ({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},)


def test_the_schema_for_editors_agrees_with_the_reader_and_describes_every_key(folder):
    folder.write({"roles/database/tasks/update.yml": "[]"})
    [entries] = read_documents(folder.project(EVERYTHING).watches_file)
    schema = watches_schema()
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.check_schema(schema)
    validator.validate(entries)
    with pytest.raises(jsonschema.ValidationError, match="timeuot"):
        validator.validate([entries[0] | {"timeuot": 1}])
    keys = [key for shape in schema["$defs"].values() for key in shape["properties"].values()]
    assert all(key["description"] for key in keys)


def test_all_mistakes_come_at_once_each_with_its_line(folder):
    assert folder.mistakes("""
        states:
          Initial: a.yaml
          Creatng: {playbook: b.yml, timeot: 30s}
        dependencies:
          password: {kind: secret, name: a}
        vars: {statebook_x: 1}
        reaplyPeriod: 1h
        vars: {}
    """) == [
        'watches.yaml:5: playbook "a.yaml" does not exist; did you mean "a.yml"?',
        'watches.yaml:6: unknown key "timeot" in states.Creatng; did you mean "timeout"?',
        'watches.yaml:6: unknown state "Creatng" for Database; did you mean "Creating"?',
        'watches.yaml:8: dependencies.password.kind cannot be "secret"; did you mean "Secret"?',
        'watches.yaml:9: vars: "statebook_x" starts with statebook, which is reserved; rename it',
        'watches.yaml:10: unknown key "reaplyPeriod"; did you mean "reapplyPeriod"?',
        'watches.yaml:11: duplicate key "vars", first on line 9',
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", 'this entry needs "states"'),
        ("state: {Initial: a.yml}", 'did you mean "states"?'),
        ("states: [a.yml]", "must be a path or a mapping, not a list"),
        ("states: a.yml", "write `Initial: PATH`"),
        ("states: {Initial: }", "must be a path or a mapping, not empty"),
        ("states: {Initial: .}", "is a folder"),
        ("states: {Intial: a.yml}", 'did you mean "Initial"?'),
        ("states: {Created: a.yml}", "state Initial needs a playbook"),
        ("states: {Initial: a.yml, initial: b.yml}", "Initial has two playbooks"),
        ("states: {Initial: {timeout: 1}}", "either `playbook` or `role`"),
        ("states: {Initial: {playbook: a.yml, tasksFrom: x}}", "goes with `role`"),
        ("states: {Initial: a.yml, Deleted: b.yml}", "nothing runs in Deleted"),
        (
            "states: {Initial: a.yml, Deleting: b.yml}",
            "never run without one for DeletionRequested",
        ),
        ("states: {Initial: a.yml, Updating: b.yml}", "never run without one for Created"),
        ("states: {Initial: a.yml, Imported: b.yml}", "never run without one for ImportRequested"),
        (MINIMAL + "timeout: 1d", "hours are the largest unit"),
        (MINIMAL + "pollInterval: 0", "longer than zero"),
        (MINIMAL + "vars: {my-port: 1}", "cannot name an Ansible variable"),
        (MINIMAL + "dependencies: {a: {kind: Secret}}", "either `name` or `nameFrom`"),
        (MINIMAL + "dependencies: {a: {kind: Secret, nameFrom: 'spec.a[0]'}}", "is not a field"),
        (MINIMAL + "dependencies: {a: {kind: Secret, name: b/c}}", "not the name of an object"),
        (MINIMAL + "selector: {tier: gold}", "choose from matchLabels, matchExpressions"),
        (MINIMAL + "selector: {matchLabels: {a: true}}", "reads it as true; put it in quotes"),
        (MINIMAL + "selector: {matchLabels: {a: 'b,c=d'}}", "not a label's value"),
        (MINIMAL + "selector: {matchLabels: {'a b': c}}", "not a key"),
        (MINIMAL + "selector: {matchExpressions: [{key: a, operator: In}]}", "needs `values`"),
        (MINIMAL + "selector: {matchExpressions: [{key: a, operator: in}]}", 'mean "In"?'),
        (MINIMAL + "names: {finalizer: mine}", "such as example.com/finalizer"),
        (MINIMAL + "guards: [{fields: [spec.a], lockedIn: [Updatng]}]", 'mean "Updating"?'),
        (MINIMAL + "guards: [{fields: [spec.a]}]", "either `lockedIn` or `immutable: true`"),
        (MINIMAL + "guards: [{fields: [status.a], immutable: true}]", "cannot be guarded"),
        (MINIMAL + "permissions: [{apiGroups: [a], resources: [b], verbs: [lst]}]", '"list"?'),
    ],
)
def test_a_mistake_is_reported_once_with_its_fix(folder, keys, message):
    [mistake] = folder.mistakes(keys)
    assert message in mistake


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", ":1: nothing is watched"),
        ("group: a", ":1: this must be a list"),
        ("- a.yml", ':1: this entry must be a mapping, not "a.yml"'),
        ("- {group: a.b/v1, version: v1, kind: A, states: .}", "not an API group"),
        ("- {group: '', version: v1, kind: Pod, states: .}", "needs a custom resource"),
        ("- {group: a.b, version: v1, knd: A, states: {Initial: c.yml}}", '"c.yml" does not exist'),
        (
            "- &a {group: a.b, version: v1, kind: A, states: {Initial: a.yml}}\n"
            "- {<<: *a, version: v2}",
            ":2: A.a.b is already watched on line 1",
        ),
    ],
)
def test_a_file_that_is_no_list_of_distinct_kinds_is_refused(folder, text, message):
    folder.write({"watches.yaml": text})
    with pytest.raises(ConfigError, match=message):
        load_project(Path("watches.yaml"))


def test_a_missing_file_names_the_flag_and_a_near_miss(folder):
    folder.write({"watches.yml": ""})
    with pytest.raises(ConfigError, match=r"no such file; pass --watches-file watches\.yml"):
        load_project(Path("watches.yaml"))


def test_a_folder_names_playbooks_by_state_and_a_misspelt_one_is_refused(folder):
    folder.write(
        {
            "db/initial.yml": "- import_playbook: create.yml",
            "db/create.yml": "[]",
            "db/import_requested.yaml": "[]",
            "db/shared.yml": "[]",
            "db/.#created.yml": "",
        }
    )
    assert set(folder.watch("states: db").playbooks) == {"Initial", "ImportRequested"}
    folder.write({"db/deletion_request.yml": "[]"})
    [mistake] = folder.mistakes("states: db/")
    assert mistake.endswith('did you mean "deletion_requested.yml"?')


def test_a_role_is_found_where_ansible_finds_it(folder):
    homes = ["roles/own", "vendor/theirs", "collections/ansible_collections/acme/db/roles/user"]
    folder.write({f"{home}/tasks/main.yml": "[]" for home in homes})
    folder.write({"ansible.cfg": "[defaults]\nroles_path = vendor"})

    def keys(role):
        return f"states: {{Initial: {{role: {role}}}}}"

    for written, name in {
        "own": folder.root / "roles/own",
        "./roles/own/": folder.root / "roles/own",
        "theirs": folder.root / "vendor/theirs",
        "acme.db.user": "acme.db.user",
        "installed.elsewhere.role": "installed.elsewhere.role",
    }.items():
        assert folder.watch(keys(written)).playbooks["Initial"].source == Role(str(name))
    for written, fix in {
        "their": '"theirs"?',
        "roles/onw": '"roles/own"?',
        "acme.db.users": '"acme.db.user"?',
        "own, tasksFrom: mian": '"main"?',
    }.items():
        [mistake] = folder.mistakes(keys(written))
        assert mistake.endswith(fix)


def conversions(*pairs, template="t.j2"):
    rows = (f"- {{from: {a}, to: {b}, template: {template}}}" for a, b in pairs)
    return MINIMAL + "conversions:\n" + "\n".join(rows)


def test_conversions_go_both_ways_and_their_templates_parse(folder):
    folder.write({"t.j2": "spec: {{ spec }}", "broken.j2": "spec:\n  a: {{ spec | nope }}"})
    both = ("v1", "v2"), ("v2", "v1")
    assert len(folder.watch(conversions(*both)).conversions) == 2
    assert folder.watch(MINIMAL + "conversions: []").converts
    for keys, message in {
        conversions(both[0]): "the conversion back, from v2 to v1, is missing",
        conversions(*both, both[0]): "two conversions from v1 to v2",
        conversions(("v2", "v3"), ("v3", "v2")): "no conversions lead from v2 to the watched v1",
        conversions(*both, template="tt.j2"): 'did you mean "t.j2"?',
        conversions(*both, template="broken.j2"): "broken.j2:2: No filter named 'nope'",
    }.items():
        assert message in folder.mistakes(keys)[0]
