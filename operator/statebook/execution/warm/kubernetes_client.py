"""Spares each `kubernetes.core` task work that the Kubernetes client would repeat or do slowly."""

import importlib
import json
import os
import sys
import traceback
from contextlib import suppress
from types import SimpleNamespace, TracebackType
from typing import IO, Any
from urllib.request import getproxies

import yaml

_IMPORTED_LATE = ("jsonpatch", "kubernetes_validate", "encodings.idna")
_CONTENT_TYPES = (
    *("application/json", "application/yaml", "application/x-www-form-urlencoded"),
    *("multipart/form-data", "text/yaml", "text/x-yaml"),
)

_tracebacks: dict[object, list[str]] = {}


def tune() -> None:
    """Does nothing unless a module of the project has loaded the client."""
    if "kubernetes.dynamic.discovery" not in sys.modules:
        return
    for name in _IMPORTED_LATE:
        try:
            importlib.import_module(name)
        except ImportError:  # or each task would search for it three times
            sys.modules[name] = None  # type: ignore[assignment]
    with suppress(AttributeError, KeyError):
        for content_type in _CONTENT_TYPES:  # each compiles a regular expression on first use
            sys.modules["kubernetes.client.rest"].contenttype_matches("", *content_type.split("/"))
    if sys.platform == "linux":  # where proxies are named by the environment alone
        vars(sys.modules["kubernetes.client.configuration"])["getproxies"] = _proxies
    _replace("kubernetes.dynamic.discovery", "json", dump=_dump_at_once)
    _replace("kubernetes.config.kube_config", "yaml", safe_load=_load_json_first)
    _replace("kubernetes.dynamic.exceptions", "traceback", format_tb=_format_traceback)


def _replace(user: str, library: str, **functions: object) -> None:
    """For that one user of the library."""
    names = vars(sys.modules[user])
    if library in names:
        names[library] = SimpleNamespace(**{**vars(names[library]), **functions})


def _proxies() -> dict[str, str]:
    """The standard function decodes every variable twice, also when none names a proxy."""
    return getproxies() if b"_proxy" in b" ".join(os.environb).lower() else {}


def _format_traceback(first: TracebackType | None) -> list[str]:
    """The client formats one for each 404, which is the usual answer before a create."""
    places, entry = [], first
    while entry:
        places.append((entry.tb_frame.f_code, entry.tb_lasti))
        entry = entry.tb_next
    if (key := tuple(places)) not in _tracebacks:
        _tracebacks[key] = traceback.format_tb(first)
    return _tracebacks[key]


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
