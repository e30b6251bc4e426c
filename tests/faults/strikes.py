"""The faults. Each begins while a wave is held, lets the users act, and passes.

The sleeps here are how long a fault lasts, and never a wait for its outcome.
"""

import errno
import os
import signal
import time
from pathlib import Path

from statebook.testing import condition
from tests.faults.world import KINDS
from tests.harness.objects import core
from tests.production.replicas import leads, metric

OUTAGE = 2.0


def kill(campaign):
    campaign.operator.kill()
    campaign.meanwhile()
    campaign.operator.start()


def refuse(status):
    def strike(campaign):
        relay = campaign.relay
        relay.refuse = lambda method, _: None if (status, method) == (409, "GET") else status
        relay.end_watches("cut")
        campaign.meanwhile()
        campaign.release(status)
        campaign.world.cluster.wait_until(lambda: relay.injected[status])
        time.sleep(OUTAGE)
        relay.refuse = lambda *_: None

    return strike


def stale_reads(campaign):
    """As from a cache that lags, and that says so with an event once it has caught up."""
    relay, before = campaign.relay, campaign.relay.injected["stale"]
    relay.stale_reads.update({trial.intent.name: 4 for trial in campaign.trials})
    campaign.meanwhile()
    campaign.release()
    campaign.world.cluster.wait_until(lambda: relay.injected["stale"] > before)
    time.sleep(OUTAGE * 2)
    relay.stale_reads.clear()
    relay.end_watches("expire")


def dropped_events(campaign):
    """As when the history was compacted: the events are gone, and the watch ends in a 410."""
    relay, before = campaign.relay, campaign.relay.injected["dropped"]
    relay.drops_events = True
    campaign.meanwhile()
    campaign.release()
    campaign.world.cluster.wait_until(lambda: relay.injected["dropped"] > before)
    time.sleep(OUTAGE)
    relay.end_watches("expire")
    relay.drops_events = False


def hung_watches(campaign):
    campaign.relay.end_watches("hang")
    campaign.world.cluster.wait_until(lambda: campaign.relay.injected["hang"])
    campaign.meanwhile()


def api_server_restart(campaign):
    """The users get to the new server before the operator does."""
    control_plane = campaign.world.cluster.control_plane
    control_plane.stop_api_server()
    campaign.release()
    time.sleep(OUTAGE)
    campaign.relay.silent = True
    control_plane.start_api_server()
    campaign.meanwhile()
    campaign.relay.silent = False


def full_disk(campaign):
    operator, world = campaign.operator, campaign.world
    filler = Path(f"/proc/{operator.pid}/root{operator.temp}/filler")
    with filler.open("wb", buffering=0) as disk:
        try:
            while True:
                disk.write(bytes(65536))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        campaign.meanwhile()
        campaign.release()

        def says_why():
            try:  # runs that end give room back
                while True:
                    disk.write(bytes(4096))
            except OSError:
                listings = (
                    world.cluster.list(f"{k}.{world.group}", world.namespace) for k in KINDS
                )
            readies = (condition(obj, "Ready") or {} for listing in listings for obj in listing)
            return any("No space left" in ready.get("message", "") for ready in readies)

        try:
            world.cluster.wait_until(says_why)
        finally:
            filler.unlink()


def left_alone_with(second_operator):
    """While ours is dead, only the wrong operator could serve the deletions."""

    def strike(campaign):
        campaign.operator.kill()
        campaign.meanwhile()
        second_operator.wait_output("Its deletion is left to the operator that selects")
        time.sleep(OUTAGE)
        campaign.operator.start()

    return strike


def deleted_namespace(campaign):
    """Everything in it is deleted, Secrets too, before any held object can begin its deletion."""
    world, cluster = campaign.world, campaign.world.cluster
    namespace = core("Namespace", world.doomed_namespace)

    def has_taken_all():
        objects = [world.get(trial.intent) for trial in campaign.trials]
        objects += cluster.list("Secret", world.doomed_namespace)
        return all("deletionTimestamp" in obj["metadata"] for obj in objects if obj)

    cluster.delete(namespace)
    cluster.wait_until(has_taken_all)
    campaign.release()
    campaign.settle(campaign.trials)
    cluster.wait_gone(namespace, timeout=120)


def leader_killed(campaign):
    campaign.operator.kill()
    _await_successor(campaign, "killed")


def leader_cut_off(campaign):
    """Its runs are held, so one that it failed to kill would still be there for the successor."""
    campaign.relay.silent = True
    _await_successor(campaign, "cut off")
    campaign.settle(campaign.trials)
    campaign.relay.silent = False


def leader_frozen(campaign):
    """It thaws after its successor has finished, with stale writes and runs still to go."""
    old = campaign.operator
    os.kill(old.pid, signal.SIGSTOP)
    _await_successor(campaign, "frozen")
    campaign.settle(campaign.trials)
    campaign.release()
    os.kill(old.pid, signal.SIGCONT)
    campaign.world.cluster.wait_until(
        lambda: not leads(old) and not metric(old, "statebook_runs_in_progress")
    )


def _await_successor(campaign, fate):
    began = time.monotonic()
    [standby] = campaign.replicas.keys() - {campaign.operator}
    campaign.meanwhile()
    campaign.world.cluster.wait_until(lambda: leads(standby))
    campaign.notes.append(f"leader {fate}: taken over in {time.monotonic() - began:.1f} s")
