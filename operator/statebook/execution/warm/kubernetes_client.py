"""Spares each `kubernetes.core` task work that the Kubernetes client would repeat or do slowly."""

import importlib
import json
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import IO, Any

import yaml

_IMPORTED_LATE = ("jsonpatch", "kubernetes_validate", "encodings.idna")


def tune() -> None:
    """Does nothing unless a module of the project has loaded the client."""
    if "kubernetes.dynamic.discovery" not in sys.modules:
        return
    for name in _IMPORTED_LATE:
        with suppress(ImportError):
            importlib.import_module(name)
    with suppress(AttributeError, KeyError):  # compiles a regular expression on first use
        sys.modules["kubernetes.client.rest"].contenttype_matches("", "application", "json")
    _replace("kubernetes.dynamic.discovery", "json", dump=_dump_at_once)
    _replace("kubernetes.config.kube_config", "yaml", safe_load=_load_json_first)


def _replace(user: str, library: str, **functions: object) -> None:
    """For that one user of the library."""
    names = vars(sys.modules[user])
    if library in names:
        names[library] = SimpleNamespace(**{**vars(names[library]), **functions})


def _dump_at_once(value: object, file: IO[str], **options: Any) -> None:
    """The same text as `json.dump` writes, which never uses the encoder written in C."""
    file.write(json.dumps(value, **options))


def _load_json_first(source: str | IO[str]) -> object:
    """A run's kubeconfig is JSON, which means the same as YAML if it has no floats or escapes."""
    if not isinstance(source, str) and source.seekable():
        start, text = source.tell(), source.read()
        if "\\" not in text:
            with suppress(ValueError):
                return json.loads(text, parse_float=int, parse_constant=int)
        source.seek(start)
    return yaml.safe_load(source)
