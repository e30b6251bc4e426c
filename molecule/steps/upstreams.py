"""Serves what the bundled operators work on, on loopback, and prints where as one line of JSON.

With --postgres that includes PostgreSQL. The stand-ins are those of the tests, so the repository's
root has to be on PYTHONPATH.
"""

import contextlib
import json
import signal
import sys

from statebook.local.postgres import Postgres
from tests.sync.git_server import GitServer
from tests.sync.infrahub import Infrahub


def config_map(name):
    identity = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return json.dumps(identity | {"data": {"text": "hello"}})


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with Infrahub() as infrahub, GitServer() as git, contextlib.ExitStack() as stack:
    infrahub.publish("one", config_map("from-infrahub"), name="web")
    git.commit({"deploy/text.yaml": config_map("from-git")})
    served = {"infrahub": infrahub.url, "git": git.repository}
    if "--postgres" in sys.argv:
        served["postgres"] = stack.enter_context(Postgres()).secret()["stringData"]
    print("Serving", json.dumps(served), flush=True)
    signal.pause()
