"""Holds one object's progress at a chosen point, so that a fault can strike exactly there."""

import asyncio
from collections import Counter
from concurrent.futures import Future
from typing import NamedTuple


class Point(NamedTuple):
    moment: str
    """Before a write, after it has landed but before its answer, at a task, or idle."""
    number: int = 0

    def __str__(self):
        return f"{self.moment} {self.number}" if self.number else self.moment


BEFORE, AFTER, TASK = "before write", "after write", "task"
IDLE = Point("idle")
"""The user acts only once the fault has begun."""


class Trap:
    """Once sprung it holds every later write and task too, until it is released."""

    def __init__(self, point=None):
        self.point = point
        self.trace = {}
        """Each point that was reached, with the state of the last run begun."""
        self.run_ends = set()
        """The task points that follow a run's last task, where no worker is to come."""
        self.sprung = False
        self._counts, self._state, self._verdict = Counter(), None, Future()

    @property
    def awaits_answer(self):
        """A write may have landed, and show in the cluster, just before the point after it."""
        return not self.sprung and self._counts[BEFORE] > self._counts[AFTER]

    async def reach(self, moment, state=None, ends_run=False):
        """Returns a write's status to answer with, a task's fault, or None to go on."""
        if self._verdict.done():
            return None
        self._counts[moment] += 1
        self._state = state or self._state
        here = Point(moment, self._counts[moment])
        self.trace[here] = self._state
        if ends_run:
            self.run_ends.add(here)
        self.sprung = self.sprung or here == self.point
        return await self.verdict()

    async def verdict(self):
        """By itself, for a write that is no point because not every object makes it."""
        if self._verdict.done() or not self.sprung:
            return None
        return await asyncio.shield(asyncio.wrap_future(self._verdict))

    def forget_write(self):
        """One that met a conflict, as with the garbage collector, is no point that all pass."""
        if self.point is None and not self._verdict.done():
            for moment in (BEFORE, AFTER):
                self.trace.pop(Point(moment, self._counts[moment]), None)
                self._counts[moment] -= 1

    def release(self, status=None):
        if not self._verdict.done():
            self._verdict.set_result(status)
