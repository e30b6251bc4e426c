"""What Prometheus is told. No label ever names an object."""

from prometheus_client import Counter, Gauge, Histogram

from statebook.kube.resources import Ref

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)

RUNS = Counter("statebook_runs_total", "Runs that ended.", ["kind", "state", "reason", "result"])
RUN_SECONDS = Histogram(
    "statebook_run_duration_seconds", "How long runs took.", ["kind", "state"], buckets=_SECONDS
)
PREVIEWS = Counter("statebook_previews_total", "Previews that ended.", ["kind", "result"])
AWAITING_APPROVAL = Gauge(
    "statebook_objects_awaiting_approval", "Objects with a plan that waits for a person.", ["kind"]
)
DRIFTED = Gauge("statebook_objects_drifted", "Objects whose drift is only reported.", ["kind"])
CHANGED_TASKS = Counter(
    "statebook_changed_tasks_total", "Tasks that changed a host.", ["kind", "state", "reason"]
)
HISTORY_ERRORS = Counter(
    "statebook_history_errors_total", "Writes of a PlaybookRun that were given up.", ["kind"]
)
TASKS = Counter("statebook_tasks_total", "Tasks that ended, by how they were run.", ["path"])
RUNNING = Gauge("statebook_runs_in_progress", "Runs in progress.")
RUN_SLOTS = Gauge("statebook_run_slots", "How many runs may be in progress at once.")
OBJECTS = Gauge("statebook_objects", "Objects, by state.", ["kind", "state", "health"])
QUEUE_DEPTH = Gauge(
    "statebook_queue_depth", "Objects that wait for a step or a run slot.", ["priority"]
)
QUEUE_WAIT = Histogram(
    "statebook_queue_wait_seconds", "How long objects waited.", ["priority"], buckets=_SECONDS
)
STEP_ERRORS = Counter(
    "statebook_reconcile_errors_total", "Reconcile steps that failed outside a playbook.", ["kind"]
)
CONNECTION_WRITES = Counter(
    "statebook_connection_writes_total", "Writes of connection Secrets.", ["kind"]
)
WAITING = Gauge(
    "statebook_objects_waiting", "Objects with a dependency that is absent or not ready.", ["kind"]
)
HELD_DEPENDENCIES = Gauge(
    "statebook_held_dependencies", "Deleted dependencies that this kind still uses.", ["kind"]
)
HOST_RESULTS = Counter(
    "statebook_host_results_total", "How runs ended on each of their hosts.", ["kind", "result"]
)
WAITING_FOR_HOSTS = Gauge(
    "statebook_waiting_for_hosts", "Objects that wait for another object's run on a shared host."
)
ROLLOUT_OBJECTS = Gauge(
    "statebook_rollout_objects", "Objects, by where they are in a rollout.", ["kind", "standing"]
)
ROLLOUT_HALTED = Gauge(
    "statebook_rollout_halted", "1 while failures keep a revision from further objects.", ["kind"]
)
LEADER = Gauge("statebook_leader", "1 while this replica is at work, 0 while it stands by.")
SHARDS = Gauge("statebook_shards", "How many replicas should be at work.")


def priority(urgent: bool) -> str:
    return "urgent" if urgent else "routine"


class ObjectSet:
    """Keeps a gauge at the number of a kind's objects of which something holds."""

    def __init__(self, gauge: Gauge, kind: str) -> None:
        self._refs: set[Ref] = set()
        gauge.labels(kind).set_function(lambda: len(self._refs))

    def note(self, ref: Ref, holds: bool) -> None:
        (self._refs.add if holds else self._refs.discard)(ref)


class ObjectCounts:
    """Keeps `statebook_objects` for one kind."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._counted: dict[Ref, Gauge] = {}

    def count(self, ref: Ref, state: str, health: str) -> None:
        self.drop(ref)
        self._counted[ref] = OBJECTS.labels(self._kind, state, health)
        self._counted[ref].inc()

    def drop(self, ref: Ref) -> None:
        if gauge := self._counted.pop(ref, None):
            gauge.dec()
