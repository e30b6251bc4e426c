"""Takes a Database through its life on a real API server and PostgreSQL: `python -m demo`."""

import contextlib
import sys
from pathlib import Path

from demo.tour import Tour
from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.errors import StatebookError
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.local.postgres import Postgres
from statebook.testing.cluster import Cluster

WATCHES_FILE = Path(__file__).parent.parent / "watches.yaml"


def main() -> None:
    with contextlib.ExitStack() as stack:
        print("Starting Kubernetes, PostgreSQL and the operator, all on loopback.", flush=True)
        cluster = Cluster(stack.enter_context(ControlPlane()))
        postgres = stack.enter_context(Postgres())
        cluster.apply(completed_crds(load_project(WATCHES_FILE)))
        operator = stack.enter_context(Operator(WATCHES_FILE, cluster.control_plane.kubeconfig))
        operator.start()
        cluster.operators.append(operator)
        Tour(cluster, postgres, "default").run()
    print("\nAll checks passed, and everything is stopped.")
    print("To try it yourself: statebook dev --postgres")


if __name__ == "__main__":
    try:
        main()
    except (StatebookError, AssertionError) as error:
        sys.exit(f"The demo failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
