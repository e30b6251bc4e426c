"""What a playbook is given, what its facts do, and what other writers keep."""

import base64

import pytest

from statebook.local.api import ApiError
from statebook.testing.conditions import condition, is_ready, state
from tests.harness.objects import OPEN, core, record, says
from tests.harness.scripted import ALL, BASIC, states

PASSWORD = "correct-horse-battery"
LEAKS = """
- hosts: localhost
  gather_facts: false
  vars:
    value: "{{ statebook.dependencies.login.password }}"
  tasks:
    - ansible.builtin.set_fact:
        statebook_conditions:
          - {type: Told, status: "True", reason: Slip, message: "it is {{ value }}"}
    - name: Log in
      ansible.builtin.fail:
        msg: "refused {{ value }} or {{ value | b64encode }}"
"""
PICKY = {
    "type": "object",
    "properties": {"frozenAt": {"type": "integer"}},
    "x-kubernetes-validations": [
        {"rule": "!has(self.checksums) || !('forbidden' in self.checksums)"},
        {"rule": "!has(self.frozenAt) || self.observedGeneration == self.frozenAt"},
    ],
}
DEPENDENCIES = {
    "login": {"kind": "Secret", "nameFrom": "spec.secret"},
    "tuning": {
        "kind": "ConfigMap",
        "nameFrom": "spec.config",
        "optional": True,
        "neededForDeletion": False,
    },
}


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    typed = {"type": "object", "properties": {"port": {"type": "integer"}}}
    project = new_project(
        {
            "Full": {"states": states(*ALL), "pollInterval": "1h"},
            "Basic": {"states": states(*BASIC)},
            "Bare": {"states": states(*BASIC)},
            "Typed": {"states": states(*BASIC)},
            "Picky": {"states": states(*BASIC)},
            "Needy": {"states": states(*BASIC), "dependencies": DEPENDENCIES},
            "Leaky": {"states": {"Initial": "leaks.yml"}, "dependencies": DEPENDENCIES},
        },
        crds={"Typed": {"status": typed}, "Picky": {"status": PICKY}},
        files={"leaks.yml": LEAKS},
    )
    bare = project.cluster.get("CustomResourceDefinition", f"bares.{project.group}")
    bare["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = OPEN
    project.cluster.patch(bare, {"spec": bare["spec"]})
    project.operator = start_operator(project.watches_file)
    return project


def secret(namespace, name="login", **values):
    return core("Secret", name, namespace, stringData=values or {"password": PASSWORD})


def test_text_from_the_cluster_stays_text_and_keeps_its_type(subject, cluster, namespace):
    jinja = "{{ 6*7 }} {{ lookup('env', 'HOME') }}"
    cluster.create(secret(namespace, password=jinja))
    spec = {"secret": "login", jinja: [jinja, "123", 123, "yes", 1.5], "camelCase": "\U0001f600"}
    one = subject("Needy")
    one.cue("Initial", next_state="Initial", requeue_after=0)
    one.create(spec, annotations={"note": jinja}).ready()
    given = one.runs[1]
    assert given["spec"] == given["object"]["spec"] == spec
    assert given["object"]["metadata"]["annotations"]["note"] == jinja
    assert given["dependencies"] == {"login": {"password": jinja}}
    cluster.patch(one.obj, {"status": {"theirs": jinja}}, "status")
    one.edit(camelCase=None)
    one.ready()
    assert one.runs[-1]["status"]["theirs"] == jinja
    assert "camelCase" not in one.runs[-1]["spec"]


def test_a_secret_is_masked_in_logs_events_and_status(project, subject, cluster, namespace):
    cluster.create(secret(namespace))
    one = subject("Leaky").create({"secret": "login"})
    failed = one.saying("Ready", 'task "Log in" (leaks.yml:10) failed: refused')
    assert condition(failed, "Told")
    everything = f"{failed} {one.event('Failed')} {project.operator.output}"
    one.delete()
    assert PASSWORD not in everything
    assert base64.b64encode(PASSWORD.encode()).decode() not in everything


def test_a_rotated_secret_runs_only_its_users_and_once(subject, cluster, namespace):
    login, _ = cluster.create([secret(namespace), secret(namespace, "other")])
    user = subject("Needy", "user").create({"secret": "login"})
    bystander = subject("Needy", "bystander").create({"secret": "other"})
    user.ready()
    bystander.ready()
    cluster.patch(login, {"metadata": {"labels": {"not": "content"}}})
    user.looked_at()
    cluster.patch(login, {"stringData": {"password": "rotated-value"}})
    user.after_runs(2)
    assert is_ready(user.looked_at())
    assert user.trail == ["Initial/Transition", "Created/DependencyChanged"]
    assert user.runs[1]["dependencies"]["login"] == {"password": "rotated-value"}
    assert record(bystander.looked_at())["tracker"] != record(user.live)["tracker"]
    assert len(bystander.runs) == 1


def test_an_absent_dependency_is_pending_and_wakes_the_object(subject, cluster, namespace):
    one = subject("Needy").create({"secret": "login", "config": "tuning"})
    one.saying("Ready", 'False/Pending: Waiting for the Secret "login"')
    login = cluster.create(secret(namespace))
    one.saying("Ready", 'False/Pending: Waiting for the ConfigMap "tuning"')
    tuning = cluster.create(core("ConfigMap", "tuning", namespace, data={"size": "7"}))
    one.ready()
    assert one.runs[0]["dependencies"]["tuning"] == {"size": "7"}

    cluster.delete(login)
    cluster.delete(tuning)
    one.delete()
    assert "tuning" not in says(one.saying("Ready", "deletion-policy: orphan"), "Ready")
    cluster.create(secret(namespace))
    one.gone()
    assert one.trail == ["Initial/Transition", "DeletionRequested/Transition"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        (None, "is not set"),
        ("../../kube-system/secrets/x", "is not a valid"),
        (7, "is not a valid"),
    ],
)
def test_a_dependency_named_wrongly_is_stalled(subject, name, problem):
    one = subject("Needy").create({"secret": name, "size": 1})
    one.saying("Stalled", f"spec.secret {problem}")
    assert one.runs == []


def test_id_and_status_are_stored_before_the_next_task(subject):
    one = subject("Basic")
    text = "\U0001f600 \u0085 \u2028 \x7f"
    gate = one.cue("Initial", external_id=42, status={"a": {"x": 1, "y": text}, "b": 1}, gated=True)
    one.create()
    gate.reached()
    live = one.live
    assert record(live)["externalId"] == "42"
    assert live["metadata"]["annotations"]["statebook.dev/external-id"] == "42"
    assert live["status"]["a"] == {"x": 1, "y": text}
    gate.open()
    one.ready()


def test_status_keys_are_replaced_whole_and_null_removes_one(subject, cluster):
    one = subject("Basic")
    one.cue("Initial", status={"a": {"x": 1, "y": 2}, "b": 1, "c": 1})
    one.cue("Created", status={"a": {"z": 3}, "b": None, "restored": None})
    one.create().ready()
    cluster.patch(one.obj, {"status": {"a": {"w": 0}, "restored": 1, "theirs": 1}}, "status")
    one.edit(size=2)
    status = one.ready()["status"]
    ours = ("conditions", "statebook", "observedGeneration")
    assert {k: v for k, v in status.items() if k not in ours} == {
        "a": {"z": 3},
        "c": 1,
        "theirs": 1,
    }


def test_which_facts_a_failure_keeps(subject):
    one = subject("Basic")
    mine = {"type": "Backup", "status": False, "reason": "Missing"}
    one.cue("Initial", checksums={"a": "1"}, message="made")
    one.cue(
        "Created",
        checksums={"a": "2"},
        message="changed",
        conditions=[mine],
        fail="no",
        permanent_error=True,
    )
    one.cue("Created", checksums={"b": "3"})
    assert says(one.create().ready(), "State") == "True/Created: made"
    one.edit(size=2)
    failed = one.saying("Stalled", "no")
    assert failed["status"]["checksums"] == {"a": "1"}
    assert says(failed, "State") == "False/Created: made"
    one.edit(size=3)
    assert one.ready()["status"]["checksums"] == {"b": "3"}
    assert says(one.live, "Backup") == "False/Missing: "
    assert [run["checksums"] for run in one.runs] == [{}, {"a": "1"}, {}]


def test_requeue_after_overrides_the_poll_and_asks_a_settled_state_for_one_run(subject):
    one = subject("Full")
    one.cue("Creating", next_state="Creating", requeue_after="10ms")
    one.cue("Creating", requeue_after="10ms")
    one.create().after_runs(4)
    assert "nextRun" not in record(one.looked_at())
    assert one.trail[1:] == ["Creating/Transition", "Creating/Poll", "Created/Poll"]


BAD_FACTS = {
    "typo": ({"nextstate": "Created"}, 'did you mean "statebook_next_state"?'),
    "illegal": ({"next_state": "Deleted"}, "Initial may only go to Initial, Creating, Created"),
    "unplayed": ({"next_state": "Creating"}, "has no playbook"),
    "reserved": ({"status": {"conditions": []}}, "written by Statebook itself"),
    "mistyped": ({"external_id": "kept", "status": {"port": "http"}}, ".status.port"),
    "undeclared": ({"status": {"prot": 1}}, ".status.prot"),
}


def test_a_bad_fact_is_reported_on_its_object_alone(subject):
    bad = {name: subject("Typed", name) for name in BAD_FACTS}
    for name, (facts, _) in BAD_FACTS.items():
        bad[name].cue("Initial", permanent_error=True, always=True, **facts)
        bad[name].create()
    subject("Typed", "good").create().ready()
    for name, (_, message) in BAD_FACTS.items():
        assert state(bad[name].saying("Ready", message)) == "Initial"
    assert record(bad["mistyped"].live)["externalId"] == "kept"
    for one in bad.values():
        one.delete()


@pytest.mark.parametrize("kind", ["Basic", "Bare"])
def test_a_conflict_repeats_the_write_and_keeps_what_others_wrote(subject, cluster, kind):
    one = subject(kind)
    gate = one.cue("Initial", external_id="7", gated=True)
    one.create()
    gate.reached()
    theirs = {"type": "Audited", "status": "True", "reason": "Ok", "message": ""}
    theirs["lastTransitionTime"] = "2020-01-01T00:00:00Z"
    conditions = [*one.live["status"]["conditions"], theirs]
    cluster.patch(one.obj, {"status": {"conditions": conditions, "audit": "ok"}}, "status")
    one.annotate("example.com/note", "kept")
    gate.open()
    done = one.ready()
    assert condition(done, "Audited") == theirs
    assert done["status"]["audit"] == "ok"
    assert done["metadata"]["annotations"]["example.com/note"] == "kept"
    assert len(one.runs) == 1
    if kind == "Basic":
        ours = [e for e in done["metadata"]["managedFields"] if e["manager"] == "statebook"]
        assert {entry["operation"] for entry in ours} == {"Apply"}
        assert "Audited" not in str(ours)


def test_finalizers_edited_at_the_same_moment_both_survive(subject, cluster):
    def edit_finalizers(change):
        while True:
            metadata = one.live["metadata"]
            patch = {"finalizers": change(metadata.get("finalizers", []))}
            try:
                version = {"resourceVersion": metadata["resourceVersion"]}
                return cluster.patch(one.obj, {"metadata": patch | version})
            except ApiError as error:
                assert error.status == 409

    theirs = [f"example.com/f{number}" for number in range(20)]
    one = subject("Basic").create()
    for name in theirs:
        edit_finalizers(lambda names, name=name: [*names, name])
    assert set(one.ready()["metadata"]["finalizers"]) == {*theirs, "statebook.dev/finalizer"}
    gate = one.cue("DeletionRequested", gated=True)
    one.delete()
    gate.reached()
    for name in theirs[1:]:
        edit_finalizers(lambda names, name=name: [other for other in names if other != name])
        gate.open()
    left = one.until(lambda obj: "statebook.dev/finalizer" not in obj["metadata"]["finalizers"])
    assert (state(left), left["metadata"]["finalizers"]) == ("Deleted", theirs[:1])


def test_a_run_of_a_deleted_object_writes_nothing_on_its_namesake(subject, cluster):
    one = subject("Basic")
    gate = one.cue("Initial", checksums={"old": "1"}, gated=True)
    one.create()
    gate.reached()
    cluster.patch(one.obj, {"metadata": {"finalizers": None}})
    one.delete()
    one.gone()
    one.create()
    gate.open()
    assert "checksums" not in one.ready()["status"]
    assert one.trail == ["Initial/Transition"] * 2


def test_a_secret_that_looks_like_a_state_does_not_stop_the_move(subject, cluster, namespace):
    cluster.create(secret(namespace, policy="Create"))
    one = subject("Needy")
    one.cue("Initial", next_state="Created")
    one.create({"secret": "login"}).ready()
    assert len(one.runs) == 1


def test_writes_that_the_server_refuses_are_reported_on_the_object(subject, cluster):
    one = subject("Picky")
    one.cue("Initial", checksums={"forbidden": "1"})
    one.create().ready()
    assert "refused the run's facts" in one.runs[1]["error"]
    cluster.patch(one.obj, {"status": {"frozenAt": 1}}, "status")
    one.edit(size=2)
    assert "frozenAt" in one.event("Refused")[0]["message"]
    cluster.patch(one.obj, {"status": {"frozenAt": None}}, "status")
    one.ready()
