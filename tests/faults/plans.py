"""Chooses the trials of a wave from the points that undisturbed objects passed."""

from tests.faults.campaign import TWISTS, Trial
from tests.faults.traps import IDLE, TASK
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


def idle(campaign, count):
    """Only a watch can tell the operator of these."""
    deeds = [("update", None), ("rotate", None), ("delete", "replace"), ("delete", None)]
    deeds += [("create", None)]
    chosen = campaign.random.sample(deeds, min(count, len(deeds)))
    return [Trial(campaign.random.choice(KINDS), action, IDLE, twist) for action, twist in chosen]


def _twisted(campaign, trial):
    trial.twist = campaign.random.choice((None, *TWISTS[trial.action]))
    return trial
