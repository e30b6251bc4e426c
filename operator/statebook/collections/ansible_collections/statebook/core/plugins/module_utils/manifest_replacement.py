"""What to do about a change that an object cannot take in place."""

import re

from .cluster_api import ApiError, Cluster, Object, annotations
from .manifest_health import condition
from .manifest_inventory import Entry, Stage, is_kept
from .manifest_objects import hook_events

REPLACE = "sync.statebook.dev/replace"

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|cannot change roleRef|pod updates may not change"
    r"|updates to .* forbidden|may not be changed in an update"
)
_DUMP = re.compile(r"Invalid value: [\w.&*]*[{\[].*?[}\]]: ", re.DOTALL)


def reason(error: ApiError) -> str:
    """The API server prints a whole pod template before it says what is wrong with it."""
    return _DUMP.sub("", str(error))


def is_immutable(error: ApiError) -> bool:
    return error.status == 422 and bool(_IMMUTABLE.search(reason(error)))


def can_be_replaced(entry: Entry, obj: Object, live: Object) -> bool:
    """A Namespace or CRD would take other objects along."""
    return entry.stage >= Stage.BUILT_IN and not (is_kept(obj) or is_kept(live))


def asks_for_replacement(obj: Object, live: Object) -> bool:
    """So does a chart's hook Job, as under Helm, and a finished Job that is to delete itself."""
    finished = any(condition(live, end).get("status") == "True" for end in ("Complete", "Failed"))
    default = obj["kind"] == "Job" and bool(
        hook_events(obj) or (finished and "ttlSecondsAfterFinished" in obj.get("spec", ()))
    )
    notes = {**annotations(live), **annotations(obj)}
    return str(notes.get(REPLACE, default)).lower() == "true"


def make_way(cluster: Cluster, path: str, obj: Object, live: Object) -> None:
    """Deletes `live`, but only once a dry run has shown that its successor would be accepted."""
    trial = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        cluster.request("POST", path.rpartition("/")[0], obj, trial)
    except ApiError as error:
        if error.status != 409:  # that the name is taken is the last thing to be checked
            raise
    cluster.delete(path, live)
