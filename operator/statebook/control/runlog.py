"""Loggers whose every line carries its object, state and run."""

import logging

from statebook.kube.resources import Ref

Log = logging.LoggerAdapter[logging.Logger]

_log = logging.getLogger("statebook.run")


def object_log(kind: str, ref: Ref, state: str = "", run: str = "") -> Log:
    about = {"kind": kind, "object": str(ref), "state": state, "run": run}
    return logging.LoggerAdapter(_log, {"about": {k: v for k, v in about.items() if v}})
