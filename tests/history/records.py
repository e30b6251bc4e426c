"""Reads an object's PlaybookRuns as a person would."""

from statebook.history.playbook_run import PLAYBOOK_RUNS, decode, selector


def stored_runs(cluster, obj):
    params = {"labelSelector": selector(obj["metadata"]["uid"])}
    return cluster.request("GET", PLAYBOOK_RUNS.path(), params=params)["items"]


def runs(cluster, obj):
    return sorted(map(decode, stored_runs(cluster, obj)), key=lambda run: run.spec.started_at)


def wait_for_runs(cluster, obj, *results):
    """The records, once they have these results, oldest first."""
    found = []

    def arrived():
        found[:] = runs(cluster, obj)
        return tuple(run.status.result for run in found) == results

    try:
        cluster.wait_until(arrived)
    except AssertionError as error:
        error.add_note(str([(run.spec.reason, run.status.result) for run in found]))
        raise
    return found
