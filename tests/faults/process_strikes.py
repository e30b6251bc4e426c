"""Faults of the processes below a living operator: warm process, supervisors and task workers."""

from contextlib import suppress
from itertools import cycle

import psutil

from tests.faults.traps import TASK


def failed_fork(campaign):
    _hit_workers(campaign, "cannot fork")


def workers_killed(campaign):
    _hit_workers(campaign, "dies at once", "dies before it reports")


def _hit_workers(campaign, *faults):
    """The witness injects each fault in its run, and leaves a file once it has struck."""
    hits = [campaign.folder / f"{trial.intent.name}.hit" for trial in campaign.trials]
    for trial, hit, fault in zip(campaign.trials, hits, cycle(faults)):
        hit.unlink(missing_ok=True)
        trial.trap.release(fault)
    campaign.world.cluster.wait_until(lambda: all(hit.exists() for hit in hits))


def helpers_killed(victims):
    def strike(campaign):
        [warm] = psutil.Process(campaign.operator.pid).children()
        supervisors = warm.children()
        assert len(supervisors) >= sum(trial.point.moment == TASK for trial in campaign.trials)
        if "warm process" in victims:
            warm.kill()
            campaign.world.cluster.wait_until(lambda: not warm.is_running())
        if "supervisors" in victims:
            for supervisor in supervisors:
                with suppress(psutil.NoSuchProcess):
                    supervisor.kill()
        campaign.meanwhile()
        if "supervisors" in victims:
            _retry_while_held(campaign)

    return strike


def _retry_while_held(campaign):
    """A playbook that outlived its supervisor stays at its task, so that a retry would meet it."""
    for trial in campaign.trials:
        del campaign.relay.traps[trial.intent.name]
        if trial.point.moment != TASK:
            trial.trap.release()
    campaign.settle(campaign.trials)
