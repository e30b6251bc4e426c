"""The archive on a real API server, with runs that take no time."""

import asyncio
import itertools
from dataclasses import replace
from functools import partial

import pytest

from statebook.history.archive import Archive
from statebook.history.complaints import Complaints
from statebook.history.playbook_run import PlaybookRun, RunResult, RunStatus
from statebook.history.specs import spec_of
from statebook.kube.client.api import Api, connect
from statebook.kube.resources import CONFIG_MAPS, Ref
from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.rules import Rules
from tests.harness.objects import core
from tests.history.records import runs, spec
from tests.lifecycle.world import EVERY_STATE, World

RUNNING, SUCCEEDED, FAILED = RunResult.RUNNING, RunResult.SUCCEEDED, RunResult.FAILED


class CountingApi(Api):
    async def request(self, method, *args, **options):
        self.methods.append(method)
        return await super().request(method, *args, **options)


class Site:
    def __init__(self, cluster, namespace):
        self.cluster, self.clock = cluster, itertools.count(10**9)
        self.obj = cluster.create(core("ConfigMap", "one", namespace))

    def run(self, run_id, result=SUCCEEDED, routine=False, changed=0, **more):
        about = replace(spec(run_id, next(self.clock), routine, self.obj), **more)
        return PlaybookRun(about, RunStatus(result, counts=Counts(changed=changed)))

    def operate(self, *records, lost=None, named=""):
        """One operator's life. Returns the ids of the records that it leaves."""
        self.methods, self.warnings, complaints = [], [], Complaints()

        def complain(shelf, error):
            self.warnings += filter(None, [complaints.about(error, shelf.namespace)])

        async def live():
            async with connect(self.cluster.control_plane.kubeconfig) as plain:
                api = CountingApi(plain.credentials, plain.session)
                api.methods = self.methods
                archive = Archive(api, Backoff(), complain)
                shelf = archive.shelf(Ref.of(CONFIG_MAPS, self.obj), self.obj, 3)
                archive.keep_named(shelf, frozenset(named))
                archive.tidy(shelf, lost)
                await shelf.worker
                for record in records:
                    archive.store(shelf, record)
                    await shelf.worker

        asyncio.run(live())
        return " ".join(run.spec.id for run in runs(self.cluster, self.obj))


@pytest.fixture
def site(cluster, namespace, history_crd):
    return Site(cluster, namespace)


def test_a_day_of_unchanged_polls_leaves_one_record_and_costs_one_write_each(site):
    world, polls = World(Rules(EVERY_STATE, poll_interval=900)), []
    world.run()
    world.run(next_state="Creating")
    while world.now < 1000 + 86400:
        world.run(next_state="Creating")
        about = spec_of(site.obj, replace(world.record.runs.last_run, id=str(len(polls))))
        polls.append(PlaybookRun(about, RunStatus(SUCCEEDED)))
    assert site.operate(*polls) == "95"
    assert site.methods == ["GET"] + ["PATCH"] * 96


def test_routine_runs_never_push_out_a_change_or_a_failure_under_any_operator(site):
    run = site.run
    assert site.operate(run("a"), run("b", FAILED, True), run("p", routine=True)) == "a b p"
    assert site.operate(run("q", RUNNING, True), run("q", routine=True)) == "a b q"
    assert site.operate(run("c", routine=True, changed=1), run("r", routine=True)) == "a b c"
    assert site.operate(run("s", RUNNING, True), run("s", routine=True)) == "a b c"
    assert site.methods == ["GET", "PATCH", "PATCH", "DELETE"]  # a follower sees its end
    assert site.operate(run("d"), run("e")) == "c d e"
    assert site.methods == ["GET", "DELETE", "PATCH", "DELETE", "PATCH"]


def test_previews_replace_each_other_and_only_one_that_was_applied_takes_a_place(site):
    run, preview = site.run, partial(site.run, preview=True, changed=1)
    assert site.operate(run("a"), run("b"), run("c"), *map(preview, "pqr")) == "a b c r"
    assert site.operate(*map(run, "def")) == "r d e f"
    assert site.operate(preview("s", RUNNING)) == "r d e f s"
    # Its repetition showed something else, so the plan x was never applied.
    assert site.operate(preview("t", plan="x"), preview("u", plan="y")) == "d e f u"
    assert site.operate(run("g", plan="y"), preview("v", routine=True, changed=0)) == "f u g v"
    assert site.operate(run("h"), run("i")) == "g v h i"


def test_the_preview_that_a_plan_names_stays_until_it_is_named_no_more(site):
    run, preview = site.run, partial(site.run, preview=True)
    assert site.operate(preview("p"), preview("q", RUNNING), named="p") == "p q"
    # A crash cut q short, so the plan still names p.
    assert site.operate(preview("r"), *map(run, "abcd"), named="p") == "p r b c d"
    assert site.operate(named="r") == "r b c d"


def test_a_run_whose_operator_died_ends_as_interrupted_with_or_without_a_record(site):
    site.operate(site.run("a"), long := site.run("b", RUNNING, routine=True))
    assert site.operate(lost=long.spec) == "a b"
    assert site.operate(lost=site.run("c").spec) == "a b c"
    results = [run.status.result for run in runs(site.cluster, site.obj)]
    assert results == ["Succeeded", "Interrupted", "Interrupted"]


def test_a_terminating_namespace_gives_one_warning(site, cluster, namespace):
    held = cluster.patch(site.obj, {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.delete(core("Namespace", namespace))

    def refused():
        site.operate(*(site.run(f"r{next(site.clock)}") for _ in range(3)))
        return site.warnings

    (warning,) = cluster.wait_until(refused)
    assert "being terminated" in warning
    cluster.patch(held, {"metadata": {"finalizers": None}})


def test_a_full_quota_gives_one_warning(site, cluster, namespace):
    hard = {"count/playbookruns.statebook.dev": "1"}
    quota = cluster.create(core("ResourceQuota", "few", namespace, spec={"hard": hard}))
    # The local cluster has no quota controller to count them.
    cluster.request(
        "PATCH", f"{cluster.path(quota)}/status", {"status": {"hard": hard, "used": hard}}
    )
    assert site.operate(*(site.run(name) for name in "abcd")) == ""
    (warning,) = site.warnings
    assert "exceeded quota" in warning
