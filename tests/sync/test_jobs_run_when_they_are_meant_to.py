"""Jobs that delete themselves, a chart's hooks, and objects that cannot be changed in place."""

import pytest

from tests.sync.applying import finish, job
from tests.sync.plugins import plugin
from tests.sync.project import config_map, manifest

REPLACE = {"sync.statebook.dev/replace": "true"}


def hook(name, events, **options):
    return job(name, notes={"helm.sh/hook": events}, **options)


def test_a_job_that_deletes_itself_runs_once_for_each_content(cluster, applier):
    first, second = (job(image=image, ttlSecondsAfterFinished=0) for image in ("a:1", "a:2"))
    for version in (first, second, first):
        applier(version, config_map("wrong", 1))  # a failure beside it must not lose the record
        cluster.delete(live := applier.get(version))  # which leaves it terminating for a moment
        applier.ok(version)
        cluster.wait_gone(live)
        assert applier.ok(version)["status"]["objects"] == 1
        assert applier.get(version) is None


def test_new_content_need_not_wait_for_a_finished_job_to_expire(cluster, applier):
    first, second = (job(image=image, ttlSecondsAfterFinished=3600) for image in ("a:1", "a:2"))
    applier.ok(first)
    assert "immutable" in applier(second)["msg"]
    failed = finish(cluster, applier.get(first), succeeded=False)
    applier.ok(second)
    assert applier.uid(second) != failed["metadata"]["uid"]


def test_any_other_job_is_restored(cluster, applier):
    applier.ok(job())
    cluster.delete(live := applier.get(job()))
    cluster.wait_gone(live)
    applier.ok(job())
    assert applier.get(job())


def test_hooks_for_deletion_rollback_and_tests_are_left_out_and_named(cluster, applier, namespace):
    left_out = [
        hook("drop", "pre-delete"),
        hook("try", "test"),
        hook("undo", "Post-Rollback, test"),
    ]
    message = applier.ok(*left_out, hook("setup", "pre-install,pre-rollback"))["msg"]
    assert [found["metadata"]["name"] for found in cluster.list("Job.batch", namespace)] == [
        "setup"
    ]
    assert all(f"Job {name}" in message for name in ("drop", "try", "undo"))
    assert plugin("module_utils.manifest_objects").is_empty(manifest(*left_out))


def test_an_immutable_field_is_named_and_holds_back_only_what_the_object_uses(applier):
    pod = {"volumes": [{"name": "v", "configMap": {"name": "used"}}]}
    applier.ok(job(pod=pod), config_map("used"), config_map("unrelated"))
    uid, result = applier.uid(job()), applier(job(image="migrate:2"))
    assert "spec.template: field is immutable" in result["msg"][:150]
    assert "sync.statebook.dev/replace" in result["msg"]
    assert (applier.uid(job()), applier.get(config_map("unrelated"))) == (uid, None)
    assert applier.get(config_map("used"))
    assert result["status"]["objects"] == 2


@pytest.mark.parametrize(
    "version",
    [
        lambda text: job(image=text, notes=REPLACE),
        lambda text: hook("migrate", "pre-upgrade", image=text),
        lambda text: config_map("a", text, annotations=REPLACE) | {"immutable": True},
    ],
    ids=["Job", "hook", "ConfigMap"],
)
def test_an_object_is_replaced_only_when_it_cannot_be_changed(applier, version):
    applier.ok(version("one"))
    uid = applier.uid(version("one"))
    applier.ok(version("one"))
    assert applier.uid(version("one")) == uid
    applier.ok(version("two"))
    assert applier.uid(version("two")) != uid


@pytest.mark.parametrize(
    ("successor", "complaint"),
    [
        (job(image="", notes=REPLACE), "image: Required value"),
        (job(image="b", notes=REPLACE | {"statebook.dev/retain": "true"}), "immutable"),
    ],
    ids=["invalid", "retained"],
)
def test_nothing_is_deleted_for_a_replacement_that_must_not_happen(applier, successor, complaint):
    applier.ok(job(notes=REPLACE))
    uid = applier.uid(job())
    assert complaint in applier(successor)["msg"]
    assert applier.uid(job()) == uid
