"""What a cluster needs for `history`: the PlaybookRun CRD, and a role that lets people read it."""

from typing import Any

from statebook.config.crds import completed_crds
from statebook.config.watch import Project
from statebook.history.playbook_run import KIND, PLAYBOOK_RUNS
from statebook.kube.resources import Object

VIEW_LABEL = {"rbac.authorization.k8s.io/aggregate-to-view": "true"}
"""Adds a ClusterRole's rules to the built-in roles view, edit and admin."""
VIEW_RULE = {
    "apiGroups": [PLAYBOOK_RUNS.group],
    "resources": [PLAYBOOK_RUNS.plural],
    "verbs": ["get", "list", "watch"],
}

_SPEC = {
    "id": ("string", "The run's id, as in the operator's log. `statebook cancel` names it."),
    "object": ("object", "The object that the playbook ran for."),
    "state": ("string", "The state whose playbook ran."),
    "reason": ("string", "Why it ran, such as SpecChanged, Retry or Drift."),
    "startedAt": ("string", "When it started."),
    "generation": ("integer", "The object's generation at that time."),
    "fingerprint": ("string", "A hash of the run's inputs."),
    "request": ("string", "The object's reconcile-at annotation at that time."),
    "routine": ("boolean", "Nobody asked for it, and no input had changed."),
    "drifted": ("array", "The children that had been changed or deleted."),
    "preview": ("boolean", "It ran in check mode, to show what a real run would change."),
    "plan": ("string", "The approved plan that let it run, or that this preview repeats."),
}
_STATUS = {
    "result": ("string", "Running, Succeeded, Failed, Cancelled or Interrupted."),
    "message": ("string", "Why it did not succeed."),
    "task": ("string", "The present task, or the one that was cut short."),
    "finishedAt": ("string", "When it ended."),
    "seconds": ("number", "How long it took."),
    "duration": ("string", "The same, for people."),
    "counts": ("object", "Ansible's recap, over all hosts."),
    "hosts": ("object", "Ansible's recap, by host."),
    "omittedHosts": ("integer", "How many more hosts there were."),
    "tasks": ("array", "The tasks that changed something or failed, with their diffs."),
    "omittedTasks": ("integer", "How many more of those there were."),
    "timings": ("string", "How long each task took: JSON, gzipped, in base64."),
    "output": ("string", "What Ansible printed, packed likewise. `statebook logs` shows it."),
    "hostNames": ("string", "The hosts of a preview, packed likewise."),
}
_COLUMNS = (
    ("Kind", "string", ".spec.object.kind", 0),
    ("Object", "string", ".spec.object.name", 0),
    ("State", "string", ".spec.state", 0),
    ("Reason", "string", ".spec.reason", 0),
    ("Result", "string", ".status.result", 0),
    ("Changed", "integer", ".status.counts.changed", 0),
    ("Duration", "string", ".status.duration", 0),
    ("Preview", "boolean", ".spec.preview", 0),
    ("Started", "date", ".spec.startedAt", 0),
    ("Run", "string", ".spec.id", 1),
    ("Plan", "string", ".spec.plan", 1),
    ("Task", "string", ".status.task", 1),
    ("Message", "string", ".status.message", 1),
)


def uses_history(project: Project) -> bool:
    return any(entry.history for entry in project.entries)


def crds_to_install(project: Project) -> list[Object]:
    return completed_crds(project) + history_crds(project)


def history_crds(project: Project) -> list[Object]:
    """To install beside the project's own CRDs. Empty if no watch has `history`."""
    return [playbook_run_crd()] if uses_history(project) else []


def playbook_run_crd() -> Object:
    """It has no status subresource, so that one write stores a whole record."""
    schema = {
        "description": "One run of a playbook for one object. Statebook writes it.",
        "type": "object",
        "properties": {"spec": _section(_SPEC), "status": _section(_STATUS)},
    }
    version = {
        "name": PLAYBOOK_RUNS.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": priority}
            for name, kind, path, priority in _COLUMNS
        ],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(PLAYBOOK_RUNS)},
        "spec": {
            "group": PLAYBOOK_RUNS.group,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLAYBOOK_RUNS.plural, "singular": KIND.lower()},
            "versions": [version],
        },
    }


def _section(fields: dict[str, tuple[str, str]]) -> Object:
    """Open, since operators of several releases may share the CRD. Atomic, so that managedFields
    does not repeat the record's structure.
    """
    unknown: dict[str, Any] = {"x-kubernetes-preserve-unknown-fields": True}
    more = {"object": unknown, "array": {"items": dict(unknown)}}
    properties = {
        name: {"type": kind, "description": description, **more.get(kind, {})}
        for name, (kind, description) in fields.items()
    }
    return {
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        **unknown,
        "properties": properties,
    }
