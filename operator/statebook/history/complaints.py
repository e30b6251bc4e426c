"""Says once, and not for each run, why runs are not being recorded."""

import time

from statebook.kube.client.api import ApiError

INSTALL_THE_CRD = "Install it: statebook crds | kubectl apply --server-side -f -"

_QUIET_FOR = 24 * 3600.0


class Complaints:
    def __init__(self) -> None:
        self._made: dict[tuple[int, str], float] = {}

    def about(self, error: ApiError, namespace: str) -> str | None:
        """The warning to give, or None if this cause has had one today."""
        cause, where = f"{error}.", namespace
        if error.status == 404 and not str(error).startswith("namespaces "):
            cause, where = f"the cluster has no PlaybookRun CRD. {INSTALL_THE_CRD}", ""
        elif error.status == 403 and "is forbidden: User" in str(error):
            cause, where = f"{cause} `statebook manifests` prints the roles.", ""
        elif not 400 <= error.status < 500:
            where = ""
        now = time.monotonic()
        # A namespace that is being deleted refuses with a 403, and then with a 404.
        key = (0 if where else error.status, where)
        if now < self._made.get(key, 0):
            return None
        self._made = {each: until for each, until in self._made.items() if until > now}
        self._made[key] = now + _QUIET_FOR
        return f"Runs go on, but are not recorded: {cause}"
