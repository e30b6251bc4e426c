"""Chooses the trials of a wave from the points that undisturbed objects passed."""

from itertools import cycle

from tests.faults.campaign import TWISTS, Trial
from tests.faults.traps import BEFORE, IDLE, TASK, Point
from tests.faults.world import KINDS


def everywhere(campaign, *actions):
    """Before and after every write, and at every task."""
    return [
        Trial(kind, action, point)
        for (kind, action), trace in campaign.traces.items()
        if action in actions
        for point in trace
    ]


def in_every_state(campaign):
    firsts = {}
    for (kind, action), trace in campaign.traces.items():
        for point, state in trace.items():
            if point.moment == TASK:
                firsts.setdefault((kind, state), Trial(kind, action, point))
    return [_twisted(campaign, trial) for trial in firsts.values()]


def some(campaign, count, *moments, twists=True):
    """At random points of these moments, or of any."""
    trials = [t for t in everywhere(campaign, *TWISTS) if not moments or t.point.moment in moments]
    chosen = campaign.random.sample(trials, count)
    return [_twisted(campaign, trial) if twists else trial for trial in chosen]


def at_workers(campaign, *actions):
    """At every task that is about to get its worker."""
    return [
        trial
        for trial in everywhere(campaign, *actions)
        if trial.point.moment == TASK
        and trial.point not in campaign.run_ends[trial.kind, trial.action]
    ]


def with_a_record(campaign, count, *actions):
    """At random points, but not before a new object's first write or after a deleted one's last."""

    def has_record(trial):
        if trial.action in ("delete", "orphan"):
            return trial.point != [*campaign.traces[trial.kind, trial.action]][-1]
        return trial.point != Point(BEFORE, 1) or trial.action not in ("create", "import")

    return campaign.random.sample([*filter(has_record, everywhere(campaign, *actions))], count)


def followed_by(trials, *twists):
    """Deals the twists out in turn."""
    for trial, twist in zip(trials, cycle(twists)):
        trial.twist = twist
    return trials


def idle(campaign, count):
    """Only a watch can tell the operator of these."""
    deeds = [("update", None), ("rotate", None), ("delete", "replace"), ("delete", None)]
    deeds += [("create", None)]
    chosen = campaign.random.sample(deeds, min(count, len(deeds)))
    return [Trial(campaign.random.choice(KINDS), action, IDLE, twist) for action, twist in chosen]


def _twisted(campaign, trial):
    trial.twist = campaign.random.choice((None, *TWISTS[trial.action]))
    return trial
