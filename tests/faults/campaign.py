"""Waves of disturbed objects, each compared with one that was left in peace.

A wave holds every object at its own point and then strikes once, so that one start of an operator
serves many. No object can tell that from being struck alone at that point.
"""

import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from tests.faults.relay import Relay
from tests.faults.traps import IDLE, Point, Trap
from tests.faults.world import KINDS, Intent
from tests.production.replicas import UNSHARE, Replica, leads, why_not

TWISTS = {
    "create": ("update", "rotate", "delete", "replace"),
    "import": ("update", "rotate"),
    "update": ("update", "rotate", "delete", "replace"),
    "rotate": ("update", "rotate", "delete"),
    "delete": ("replace",),
    "orphan": (),
}
"""By action, what its user may also do while the fault lasts."""

_ENDS_LIKE = {"replace": "create", "restore": "create", "unlabel": "delete", "relabel": "delete"}

SMALL_DISK = (*UNSHARE, "sh", "-c", 'mount -t tmpfs -o size=64m none "$TMPDIR" && exec "$@"', "sh")
PATIENCE = 120


def no_small_disk():
    return why_not("env", "TMPDIR=/tmp", *SMALL_DISK, "true")


@dataclass(eq=False)
class Trial:
    kind: str
    action: str
    point: Point | None = None
    twist: str | None = None
    namespace: str | None = None
    any_state: bool = False
    """The fault may lead it to another settled state, as by an import."""
    intent: Intent | None = None
    trap: Trap = field(default_factory=Trap)

    def __str__(self):
        twist = f", then {self.twist}" if self.twist else ""
        return f"{self.kind} {self.intent.name}: {self.action}, at {self.point}{twist}"


class Campaign:
    def __init__(self, world, folder, seed, flags=()):
        self.world, self.folder, self.random = world, folder, random.Random(seed)
        self.flags = flags
        self.references, self.traces = {}, {}
        self.run_ends = {}
        self.disturbed, self.stalled, self.notes = Counter(), Counter(), []
        self._last_trials, self._settled, self.runs = {}, defaultdict(list), 0
        self._stack, self.replicas = ExitStack(), {}
        (folder / "runs").touch()

    def close(self):
        for operator in self.replicas:
            self.world.cluster.operators.remove(operator)
        self.replicas = {}
        self._stack.close()

    def staff(self, count):
        """One operator by itself, or several with a Lease. Afterwards one is at work."""
        if len(self.replicas) != count:
            self.close()
            for number in range(count):
                flags = ["--leader-elect"] * (count > 1)
                operator, relay = self._start(self._stack, number, self.world.watches_file, flags)
                self.world.cluster.operators.append(operator)
                self.replicas[operator] = relay
        for operator in self.replicas:
            if operator.exit_status is not None:
                operator.start()
        at_work = self.world.cluster.wait_until(lambda: list(filter(leads, self.replicas)))
        self.operator, self.relay = at_work[0], self.replicas[at_work[0]]

    @contextmanager
    def second_operator(self):
        """For the same kinds, with another selector and other vars. Yields it and its relay."""
        with ExitStack() as stack:
            yield self._start(stack, "theirs", self.world.watches_file.with_stem("theirs"))

    def _start(self, stack, name, watches_file, flags=()):
        world, kubeconfig = self.world, self.folder / f"kubeconfig-{name}"
        relay = Relay(world.cluster.control_plane, kubeconfig, self.random.random())
        stack.enter_context(relay)
        flags = [*self.flags, *flags, "--max-concurrent-reconciles", "200"]
        flags += ["--namespace", ",".join(world.namespaces)]
        env = {"WITNESS_FOLDER": str(self.folder), "WITNESS_PORT": str(relay.port)}
        within = () if no_small_disk() else SMALL_DISK
        operator = Replica(watches_file, kubeconfig, flags, env, within)
        stack.enter_context(operator).start()
        return operator, relay

    def learn(self):
        """Do each action undisturbed, to see its outcome and the points that it passes."""
        for actions in (("create", "import"), ("update", "rotate"), ("delete", "orphan")):
            trials = [Trial(kind, action) for kind in KINDS for action in actions]
            self._begin(trials)
            self.world.cluster.wait_until(lambda trials=trials: self._at_rest(trials), PATIENCE)
            for trial, view in zip(trials, self._views(trials), strict=True):
                self.references[trial.kind, trial.action] = view
                self.traces[trial.kind, trial.action] = dict(trial.trap.trace)
                self.run_ends[trial.kind, trial.action] = trial.trap.run_ends
            self._finish(trials)

    def _at_rest(self, trials):
        return all(
            view["object"] is None
            if trial.action in ("delete", "orphan")
            else view.get("ready")
            and view["record"] == ["owned", "tracker"]
            and all(all(upstream.values()) for upstream in view["upstreams"])
            for trial, view in zip(trials, self._views(trials), strict=True)
        )

    def wave(self, fault, trials, strike):
        """Returns the names of the objects that had two runs at once."""
        self.fault = fault
        self._begin(trials)
        held = [trial for trial in trials if trial.point != IDLE]

        def all_held():  # one that takes a shorter path may never reach its point
            loose = [trial for trial in held if not trial.trap.sprung]
            at_the_end = not loose or not self.differences(loose, twisted=False)
            return at_the_end and not any(trial.trap.awaits_answer for trial in loose)

        self.world.cluster.wait_until(all_held, PATIENCE)
        self.trials = [trial for trial in trials if trial.trap.sprung or trial.point == IDLE]
        for trial in set(trials) - set(self.trials):
            trial.twist = None
        try:
            strike(self)
        finally:
            self.release()
        self.settle(trials)
        self._finish(trials)
        self.disturbed[fault] += len(self.trials)
        lines = (self.folder / "runs").read_text().splitlines()
        new, self.runs = lines[self.runs :], len(lines)
        return [line.split()[0] for line in new if line.endswith("overlapping")]

    def meanwhile(self):
        """The users go on with their work during the fault."""
        for trial in self.trials:
            for action in filter(None, (trial.point == IDLE and trial.action, trial.twist)):
                self.world.act(trial.intent, action)

    def release(self, status=None):
        for trial in self.trials:
            trial.trap.release(status)

    def settle(self, trials, way_out=None):
        """With `way_out`, an object may be Stalled once, and its user then does that."""
        deadline, helped = time.monotonic() + PATIENCE, set()
        while differences := self.differences(trials):
            for trial, view in zip(trials, self._views(trials), strict=True) if way_out else ():
                if view.get("stalled") and trial not in helped:
                    way_out(trial, view)
                    helped.add(trial)
                    self.stalled[self.fault] += 1
            if time.monotonic() > deadline:
                logs = [
                    line
                    for operator in self.replicas
                    for line in operator.output.splitlines()
                    if any(f"/{trial.intent.name} " in line for trial in differences)
                ]
                report = [f"{trial}: {found}" for trial, found in differences.items()]
                raise AssertionError("\n".join([*report, *logs[-80:]]))
            time.sleep(0.3)

    def differences(self, trials, twisted=True):
        """By trial, each part of its view that is not as expected: found and wanted."""
        result = {}
        for trial, view in zip(trials, self._views(trials), strict=True):
            wanted = self.expected(trial, twisted)
            if found := {k: (view.get(k), v) for k, v in wanted.items() if view.get(k) != v}:
                result[trial] = found
        return result

    def audit(self):
        """No earlier object has been harmed since it was compared, and nothing was left behind."""
        self.settle(self.compared)
        assert self.world.strays() == []

    @property
    def compared(self):
        """The last trial of every intent."""
        return list(self._last_trials.values())

    def expected(self, trial, twisted=True):
        twist = trial.twist if twisted else None
        reference = self.references[trial.kind, _ENDS_LIKE.get(twist, twist or trial.action)]
        # An edit that comes early enough is part of the creation or the import.
        either_state = trial.any_state or twist in ("update", "rotate")
        return {k: v for k, v in reference.items() if not (either_state and k == "state")}

    def _views(self, trials):
        return self.world.views([trial.intent for trial in trials])

    def _begin(self, trials):
        needing = [trial for trial in trials if trial.action not in ("create", "import")]
        lacking = Counter((t.kind, t.namespace) for t in needing) - Counter(
            {pool: len(settled) for pool, settled in self._settled.items()}
        )
        if fresh := [Trial(kind, "create", namespace=each) for kind, each in lacking.elements()]:
            self._begin(fresh)
            self.settle(fresh)
            self._finish(fresh)
        for trial in trials:
            pool = trial.kind, trial.namespace
            trial.intent = self._settled[pool].pop() if trial in needing else self.world.new(*pool)
            trial.trap = self.relay.traps[trial.intent.name] = Trap(trial.point)
        for trial in trials:
            if trial.point != IDLE:
                self.world.act(trial.intent, trial.action)

    def _finish(self, trials):
        for trial in trials:
            trial.trap.release()
            self._last_trials[trial.intent] = trial
            if self.expected(trial)["object"]:
                self._settled[trial.kind, trial.namespace].append(trial.intent)
