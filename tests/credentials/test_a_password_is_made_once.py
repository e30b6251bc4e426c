"""The connection Secret, through all that can happen to it."""

import base64
import os
import random

import pytest
from typer.testing import CliRunner

from statebook.cli import app
from statebook.kube.client.api import connect
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Ref, Resource
from statebook.kube.secrets import decoded
from statebook.styles.states import observe
from statebook.styles.states.children import compare_children
from tests.harness.objects import core, message, record
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states

KILLS = int(os.environ.get("STATEBOOK_PASSWORD_KILLS", "4"))
NAMED = {"nameFrom": "spec.secret"}
MAKER = {"states": dict.fromkeys(BASIC[:2], "make.yml"), "connectionSecret": NAMED}
MAKING = """
- hosts: localhost
  gather_facts: false
  tasks:
    - kubernetes.core.k8s:
        definition: "{{ statebook.spec.first }}"
      when: statebook.spec.first is defined
    - ansible.builtin.set_fact:
        statebook_connection:
          password: "{{ statebook.connection.password | default(lookup('password', '/dev/null')) }}"
    - ansible.builtin.lineinfile:
        path: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/used"
        line: "{{ statebook_connection.password | to_json }}"
        create: true
"""


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    project = new_project(
        {
            "Login": {"states": states(*BASIC), "connectionSecret": NAMED},
            "Plain": {"states": states(*BASIC)},
            "Maker": MAKER,
        },
        files={"make.yml": MAKING},
    )
    project.operator = start_operator(project.watches_file, QUICK_RETRIES)
    return project


def stored(one, name="conn"):
    secret = one.cluster.get("Secret", name, one.namespace)
    return secret and {k: base64.b64decode(v).decode() for k, v in secret.get("data", {}).items()}


def secret_of(one, name="conn"):
    return one.cluster.get("Secret", name, one.namespace)


@pytest.fixture
def one(subject):
    one = subject("Login")
    one.cue("Initial", connection={"password": "s3cret-Value"})
    one.create({"secret": "conn"}).ready()
    return one


def test_it_is_stored_before_the_next_task_and_masked_from_then_on(subject, project):
    one = subject("Login")
    values = {"password": "f1rst-Value", "port": 6379, "tls": False, "note": "{{ 1 + 1 }} é"}
    gate = one.cue("Initial", connection=values, gated=True, fail="f1rst-Value refused on 6379")
    again = one.cue("Initial", connection={"note": None}, message="is f1rst-Value", gated=True)
    one.create({"secret": "conn"})
    gate.reached()
    assert stored(one) == values | {"port": "6379", "tls": "false"}
    gate.open()
    again.reached()
    assert "******** refused on 6379" in message(one.live, "Ready")
    again.open()
    assert message(one.ready(), "State") == "is ********"
    assert [run["connection"].get("password") for run in one.runs] == [None, "f1rst-Value"]
    assert stored(one) == {"password": "f1rst-Value", "port": "6379", "tls": "false"}
    assert "f1rst-Value" not in project.operator.output
    one.looked_at()
    assert len(one.runs) == 2


def test_someone_elses_secret_is_named_and_never_touched(subject, cluster, namespace):
    theirs = cluster.create(core("Secret", "conn", namespace, stringData={"password": "theirs"}))
    one, other = subject("Login"), subject("Login", "other")
    other.create({"secret": "conn"}).saying("Stalled", 'Secret "conn" already exists')
    other.delete()
    other.gone()
    assert cluster.get(theirs) == theirs
    one.cue("Initial", connection={"password": "0urs-Value"})
    one.create({"secret": "conn"}).saying("Stalled", "left alone")
    cluster.delete(theirs)
    one.ready()
    other.create({"secret": "conn"}).saying("Stalled", "belongs to Login one")
    assert (stored(one), other.runs) == ({"password": "0urs-Value"}, [])


def test_a_secret_that_appears_during_the_run_is_not_overwritten(subject, namespace):
    one = subject("Maker")
    theirs = core("Secret", "conn", namespace, {"annotations": {"statebook.dev/retain": "true"}})
    one.create({"secret": "conn", "first": theirs | {"stringData": {"password": "theirs"}}})
    one.saying("Stalled", "left alone")
    assert "someone else wrote the connection Secret" in record(one.live)["error"]
    assert (stored(one), one.read_notes("used")) == ({"password": "theirs"}, [])


async def test_an_edit_between_two_reads_starts_no_run_with_the_old_password(
    project, one, cluster, monkeypatch
):
    async def edited_first(*args):
        cluster.patch(secret_of(one), {"stringData": {"password": "by-hand"}})
        return await compare_children(*args)

    monkeypatch.setattr(observe, "compare_children", edited_first)
    [watch], obj = (each for each in project.load().watches if each.kind == "Login"), one.live
    owner = Owner.of(Ref.of(Resource(watch.api_version, "logins"), obj), obj)
    async with connect(cluster.control_plane.kubeconfig) as api:
        seen, found = await observe.observe_in_cluster(api, watch, owner, obj, None)
    given = decoded(found.credentials.connection.data)
    assert (given, seen.context.drifts) == ({"password": "s3cret-Value"}, ())


def test_an_edit_by_hand_is_given_to_a_run_and_a_deletion_starts_afresh(one, cluster):
    cluster.patch(secret_of(one), {"stringData": {"password": "by-hand"}})
    one.after_runs(2)
    one.cue("Created", connection={"password": "an0ther-Value"})
    cluster.delete(secret_of(one))
    one.after_runs(3)
    assert one.trail[1:] == ["Created/Drift"] * 2
    assert [run["connection"] for run in one.runs[1:]] == [{"password": "by-hand"}, {}]
    assert stored(one) == {"password": "an0ther-Value"}


def test_the_values_follow_a_rename_and_outlast_an_unset_name(one):
    one.edit(secret="new")
    one.ready()
    assert (stored(one), stored(one, "new")) == (None, {"password": "s3cret-Value"})
    one.edit(secret=None)
    assert record(one.ready())["connectionSecrets"] == ["new"]
    assert one.runs[-1]["connection"] == {"password": "s3cret-Value"}
    one.edit(secret="Not/A Name")
    one.saying("Stalled", "spec.secret is not a valid name")
    one.delete()
    one.gone()
    assert stored(one, "new") is None


def test_an_orphaned_secret_stays_and_its_namesake_takes_it_over(one, cluster):
    one.annotate("deletion-policy", "orphan")
    one.delete()
    one.gone()
    assert not secret_of(one)["metadata"].keys() & {"ownerReferences", "finalizers"}
    uid = one.create({"secret": "conn"}).ready()["metadata"]["uid"]
    assert one.runs[-1]["connection"] == {"password": "s3cret-Value"}
    assert [each["uid"] for each in secret_of(one)["metadata"]["ownerReferences"]] == [uid]


def test_a_restored_secret_keeps_its_values_from_the_garbage_collector(one, cluster):
    backup = secret_of(one)
    one.delete()
    one.gone()
    del backup["metadata"]["uid"], backup["metadata"]["resourceVersion"]
    cluster.delete(cluster.create(backup))  # as the collector does, on finding no such owner
    one.create({"secret": "conn"}).ready()
    assert one.runs[-1]["connection"] == stored(one) == {"password": "s3cret-Value"}
    assert "deletionTimestamp" not in secret_of(one)["metadata"]


def test_the_deletion_playbook_has_it_even_when_the_namespace_goes(one, cluster):
    cluster.delete(core("Namespace", one.namespace))
    cluster.delete(secret_of(one))  # the namespace controller keeps no order
    one.looked_at()
    one.delete()
    one.gone()
    assert one.runs[-1]["state"] == "DeletionRequested"
    assert one.runs[-1]["connection"] == {"password": "s3cret-Value"}
    assert stored(one) is None


def test_an_object_that_is_removed_by_force_leaves_no_finalizer_on_it(one, cluster):
    secret = secret_of(one)
    one.annotate("reconciliation-policy", "skip")
    one.delete()
    one.saying("Ready", "skip")
    one.patch(metadata={"finalizers": None})
    cluster.delete(secret)
    cluster.wait_gone(secret)


def test_the_fact_needs_the_key_but_no_name(subject):
    plain, unnamed = subject("Plain"), subject("Login", "unnamed")
    for each in (plain, unnamed):
        each.cue("Initial", connection={"password": "s3cret-Value"}, always=True)
        each.create()
    plain.saying("Ready", "needs `connectionSecret` in watches.yaml")
    unnamed.ready()
    assert unnamed.runs[0]["connection_secret"] is None
    assert plain.cluster.list("Secret", plain.namespace) == []


@pytest.mark.long
def test_kills_never_leave_two_passwords(new_project, start_operator, cluster, namespace):
    project = new_project({"Killed": MAKER}, files={"make.yml": MAKING})
    operator = start_operator(project.watches_file, QUICK_RETRIES)
    chance, made = random.Random(1), []
    for round_ in range(KILLS):
        for old in made[-2:]:
            old.edit(secret=f"{old.name}-{round_}")
        fresh = [project.subject("Killed", namespace, f"r{round_}-{n}") for n in range(4)]
        made += [each.create({"secret": each.name}) for each in fresh]
        # The others are at points of their own by then.
        chosen = chance.choice(fresh)
        if round_ % 2:
            chosen.until(lambda obj: record(obj)["running"])
        else:
            cluster.wait_for(core("Secret", chosen.name, namespace), bool)
        operator.kill()
        operator.start()
    for each in made:
        name = each.ready()["spec"]["secret"]
        assert each.read_notes("used") == [stored(each, name)["password"]]
    assert len(cluster.list("Secret", namespace)) == len(made)


def test_release_frees_it_when_no_operator_is_left(new_project, cluster, namespace):
    project = new_project({"Left": MAKER}, files={"make.yml": MAKING})
    one = project.subject("Left", namespace).create(finalizers=["statebook.dev/finalizer"])
    kept = {"version": 1, "state": "Created", "connectionSecrets": ["conn"]}
    cluster.patch(one.obj, {"status": {"statebook": kept}}, "status")
    made_for = {"statebook.dev/connection-of": f"Left.{project.group}/{namespace}/one"}
    metadata = {"annotations": made_for, "finalizers": ["statebook.dev/connection"]}
    cluster.create(core("Secret", "conn", namespace, metadata))
    one.delete()
    command = ["release", f"left.{project.group}/one", "-n", namespace, "--yes"]
    env = {"KUBECONFIG": str(cluster.control_plane.kubeconfig)}
    assert CliRunner().invoke(app, command, env=env).exit_code == 0
    assert "finalizers" not in secret_of(one)["metadata"]
