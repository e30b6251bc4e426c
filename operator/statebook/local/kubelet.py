"""A stand-in for the kubelet: pods become Ready and deleted ones go, but no container runs."""

import contextlib
import threading
from datetime import UTC, datetime

from statebook.local.api import Api, ApiError, Object

READY_ANNOTATION = "statebook.dev/pod-ready"
"""A pod is running but not Ready for as long as this is "false"."""
WATCH = {"resourceVersion": 0, "timeoutSeconds": 30}


class Kubelet(threading.Thread):
    def __init__(self, api: Api) -> None:
        super().__init__(name="kubelet", daemon=True)
        self._api = api
        self._stopping = threading.Event()

    def stop(self) -> None:
        """The thread ends with its watch, so stop the API server next."""
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            # A new watch begins with every pod, which also retries whatever failed.
            with contextlib.suppress(ApiError):
                for event, pod in self._api.watch("/api/v1/pods", WATCH):
                    if event != "DELETED":
                        with contextlib.suppress(ApiError):
                            self._tend(pod)
            self._stopping.wait(0.3)

    def _tend(self, pod: Object) -> None:
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self._api.request("DELETE", path, options)
        elif "deletionTimestamp" not in metadata and (status := _new_status(pod)):
            seen = {"resourceVersion": metadata["resourceVersion"]}
            self._api.request("PATCH", f"{path}/status", {"metadata": seen, "status": status})


def _new_status(pod: Object) -> Object | None:
    """None if the pod's status is right already, or a test has made the pod finish."""
    ready = pod["metadata"].get("annotations", {}).get(READY_ANNOTATION) != "false"
    conditions = {each["type"]: each for each in pod["status"].get("conditions", [])}
    finished = pod["status"].get("phase") in ("Succeeded", "Failed")
    if finished or conditions.get("Ready", {}).get("status") == str(ready):
        return None
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    for name, holds in {"Initialized": True, "ContainersReady": ready, "Ready": ready}.items():
        conditions[name] = {"type": name, "status": str(holds), "lastTransitionTime": now}
    containers = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": ready,
            "started": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        }
        for container in pod["spec"]["containers"]
    ]
    return {
        "phase": "Running",
        "startTime": pod["status"].get("startTime", now),
        "conditions": list(conditions.values()),
        "containerStatuses": containers,
    }
