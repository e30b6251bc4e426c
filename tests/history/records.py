"""Reads an object's PlaybookRuns as a person would."""

from statebook.history.playbook_run import PLAYBOOK_RUNS, ObjectReference, RunSpec, selector


def stored_runs(cluster, obj):
    params = {"labelSelector": selector(obj["metadata"]["uid"])}
    return cluster.request("GET", PLAYBOOK_RUNS.path(), params=params)["items"]


def runs(cluster, obj):
    return cluster.runs(obj)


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


def spec(run_id, started_at=1e9, routine=False, obj=None):
    uid = obj["metadata"]["uid"] if obj else "1"
    about = ObjectReference("v1", "ConfigMap", "one", uid)
    return RunSpec(run_id, about, "Created", "Poll", started_at, routine=routine)
