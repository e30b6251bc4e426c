"""Faults of the record in an object's status: it is lost, or comes back from a backup.

An object may be Stalled by these. Its user then takes a way out, and it must end as any other.
"""

from itertools import cycle

from tests.faults import ways_out
from tests.faults.traps import Trap


def lost(campaign):
    """Half of them lose the record alone, as to a CRD without our schema, and half all status."""
    world, backups = campaign.world, _back_up(campaign)
    by_hand = cycle((False, True))

    def way_out(trial, view):
        assert view["object"] == "deleting" and "was lost" in view["stalled"], f"{trial}: {view}"
        if next(by_hand):
            ways_out.remove_upstream(world, trial.intent)
            ways_out.orphan(world, trial.intent)
        else:
            ways_out.put_status(world, trial.intent, backups[trial]["status"])

    for trial, backup in backups.items():
        rest = {key: value for key, value in backup["status"].items() if key != "statebook"}
        ways_out.put_status(world, trial.intent, campaign.random.choice((rest, {})))
    campaign.meanwhile()
    campaign.release()
    campaign.settle(campaign.trials, way_out)


def restored(late):
    """The operator and the objects are lost together, and each object is made again, live.

    Its status follows in a second request. A late one arrives when the operator has taken the new
    object to a random point, or as far as it can go.
    """

    def strike(campaign):
        world, backups = campaign.world, _back_up(campaign)

        def way_out(trial, view):
            assert not view["duplicated or replaced"], f"{trial}: {view}"
            if view["object"] == "deleting":
                assert "was lost" in view["stalled"], f"{trial}: {view}"
                ways_out.remove_upstream(world, trial.intent)
                ways_out.orphan(world, trial.intent)
            else:  # the upstream has an earlier marker, or the new object has made its own
                causes = ("belongs to Database", "but this object manages")
                assert any(cause in view["stalled"] for cause in causes), f"{trial}: {view}"
                ways_out.put_status(world, trial.intent, {})

        campaign.operator.kill()
        for trial, backup in backups.items():
            _make_again(world, trial.intent, backup)
        if late:
            _let_the_operator_begin(campaign, backups)
        for trial, backup in backups.items():
            ways_out.put_status(world, trial.intent, backup["status"])
        campaign.meanwhile()
        for trial in campaign.trials:
            trial.twist = trial.twist or "restore"
        campaign.release()
        if not late:
            campaign.operator.start()
        campaign.settle(campaign.trials, way_out)

    return strike


def _back_up(campaign):
    """Only objects that are still there can be struck."""
    backups = {trial: obj for trial in campaign.trials if (obj := campaign.world.get(trial.intent))}
    for trial in set(campaign.trials) - backups.keys():
        trial.twist = None
        trial.trap.release()
    campaign.trials = list(backups)
    for trial in campaign.trials:
        trial.any_state = True
    return backups


def _make_again(world, intent, backup):
    [view] = world.views([intent])
    if not view["upstreams"]:  # none yet, or a deletion had its way: a new one is no duplicate
        world.sql.execute("DELETE FROM tickets WHERE name = %s", [intent.upstream])
        intent.identity = None
    world.tear_out(intent)
    kept = ("name", "namespace", "labels", "annotations", "finalizers")
    obj = {key: backup[key] for key in ("apiVersion", "kind", "spec")}
    obj["metadata"] = {key: value for key, value in backup["metadata"].items() if key in kept}
    intent.former_uids.append(intent.uid)
    intent.uid = world.cluster.create(obj)["metadata"]["uid"]


def _let_the_operator_begin(campaign, backups):
    for trial, backup in backups.items():
        has_id = "statebook.dev/external-id" in backup["metadata"].get("annotations", {})
        points = list(campaign.traces[trial.kind, "import" if has_id else "create"])
        trap = Trap(campaign.random.choice(points))
        trial.trap = campaign.relay.traps[trial.intent.name] = trap
    campaign.operator.start()

    def all_held():
        loose = [trial.intent for trial in campaign.trials if not trial.trap.sprung]
        return all(view.get("ready") or view.get("stalled") for view in campaign.world.views(loose))

    campaign.world.cluster.wait_until(all_held)
