"""Who is looked at next, and who gets a run slot, with real processes and no cluster."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from statebook.control.activity import Sample
from statebook.control.queue import WorkQueue
from statebook.control.slots import Capacity, Slots, Step, group_of
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.tracker import Reason
from statebook.service.limits import default_capacity
from statebook.styles.sdk.concurrency import ConcurrencyLimit

WAITS = "import time; time.sleep(600)"
SPINS = "import os; os.nice(19)\nwhile True: pass"


def ref(text):
    """The object Ax1 is of the kind A, in the namespace x."""
    return Ref(Resource("v1", text[0]), text[1], text)


class Bench:
    """Stands where the workers do: takes a step for each object that asks or is called."""

    def __init__(self, capacity, patience):
        self.called, self.running = [], {}
        self.slots = Slots(capacity, lambda each: self.called.append(each.name), patience)

    def ask(self, name, program=None, urgent=True, reason=Reason.TRANSITION):
        step = Step(urgent, 0, lambda: None)
        with ExitStack() as stack:
            stack.enter_context(self.slots.during(ref(name), step))
            if not self.slots.claim(ref(name), reason):
                return False
            if program:
                process = stack.enter_context(subprocess.Popen([sys.executable, "-Sc", program]))
                stack.callback(process.kill)
                self.slots.set_process(ref(name), process.pid)
            self.running[name] = stack.pop_all()
        return True

    def end(self, name):
        self.running.pop(name).close()

    async def until(self, probe):
        async with asyncio.timeout(60):
            while not probe():
                await asyncio.sleep(0.02)


@pytest.fixture
async def bench(programs):
    made = []

    def make(busy, total, patience=600):
        new = Bench(Capacity(busy, total), patience)
        made.append((new, asyncio.create_task(new.slots.supervise())))
        return new

    yield make
    for each, supervising in made:
        supervising.cancel()
        for name in list(each.running):
            each.end(name)


async def test_kinds_take_turns_and_so_do_the_namespaces_of_each():
    queue, order = WorkQueue(group_of), []
    for name in ("Ax1", "Ax2", "Ax3", "Ay1", "Az1", "Bx1", "Bx2"):
        queue.add(ref(name))
    while queue.depth(False):
        order.append((await queue.take()).key.name)
    assert order == ["Ax1", "Bx1", "Ay1", "Bx2", "Az1", "Ax2", "Ax3"]


def test_namespaces_take_turns_under_the_limit_of_one_kind():
    woken = []
    limit = ConcurrencyLimit(1, lambda each, _: woken.append(each.name))
    for name in ("Ax1", "Ax2", "Ax3", "Ay1"):
        limit.enter(ref(name), True)
    for name in ("Ax1", "Ax2"):
        limit.leave(ref(name))
    assert woken == ["Ax2", "Ay1"]


async def test_an_edit_goes_before_a_dependency_and_that_before_routine_work(bench):
    one = bench(1, 1)
    one.ask("Ax0")
    one.ask("Ax-poll", urgent=False, reason=Reason.POLL)
    one.ask("Ax-secret", reason=Reason.DEPENDENCY_CHANGED)
    one.ask("Ax-edit", reason=Reason.SPEC_CHANGED)
    one.end("Ax0")
    for _ in range(2):
        assert one.ask(one.called[-1])
        one.end(one.called[-1])
    assert one.called == ["Ax-edit", "Ax-secret", "Ax-poll"]


async def test_a_slot_passes_on_from_an_object_that_no_longer_needs_it(bench):
    one = bench(1, 1)
    assert [one.ask(name) for name in ("Ax1", "Ax2", "Ax3")] == [True, False, False]
    one.end("Ax1")
    with one.slots.during(ref("Ax2"), Step(False, 0, None)):
        pass
    assert one.called == ["Ax2", "Ax3"]


async def test_a_waiting_run_frees_its_share_of_cpu_but_not_the_last_slot(bench):
    one = bench(1, 3)
    assert [one.ask(f"Ax{n}", WAITS) for n in range(3)] == [True, False, False]
    await one.until(lambda: one.called)
    assert one.ask("Ax1", WAITS) and not one.ask("Ay1")
    await one.until(lambda: len(one.called) == 2)
    assert one.called == ["Ax1", "Ay1"]


async def test_an_outcome_that_cannot_be_written_keeps_no_share_of_cpu(bench):
    one = bench(1, 3)
    assert one.ask("Ax1") and not one.ask("By1")
    one.slots.set_process(ref("Ax1"), None)
    assert one.ask("By1")


async def test_a_run_that_spins_keeps_its_share_but_lets_one_neighbour_by(bench):
    one = bench(2, 9, patience=1.5)
    asked = [one.ask(name, SPINS) for name in ("Ax1", "Ax2", "Ax3", "By1", "Cz1")]
    assert asked == [True, True, False, False, False]
    await one.until(lambda: one.called)
    assert one.called == ["By1"]


async def test_at_the_cap_a_slot_that_comes_free_leaves_the_crowd(bench):
    one = bench(3, 3, patience=0)
    for name in ("Ax1", "Ax2", "By1", "Ax3", "Cz1"):
        one.ask(name, WAITS)
    one.end("Ax2")
    assert one.called == ["Cz1"]


def test_a_throttled_run_is_not_taken_for_a_waiting_one():
    assert Sample(0.01, True, at=1).busy_since(Sample(0, True, at=0))
    assert not Sample(0.01, True, at=1).busy_since(Sample(0, False, at=0))


@pytest.mark.parametrize(("mebibytes", "total"), [(128, 1), (1024, 8), (2**20, 128)])
def test_memory_caps_the_runs_that_wait(tmp_path, monkeypatch, mebibytes, total):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(2), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=mebibytes << 20))
    assert default_capacity(tmp_path) == Capacity(min(4, total), total)
