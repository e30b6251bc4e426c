"""How a kind is run. An annotation wins over the entry or the environment, and those over flags."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statebook.config.watch import SdkWatch
from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.verbosity import read_verbosity

log = logging.getLogger(__name__)

PERIOD = "ansible.sdk.operatorframework.io/reconcile-period"
VERBOSITY = "ansible.sdk.operatorframework.io/verbosity"

MOST_VERBOSE = 7
SHORTEST_PAUSE = 1.0


@dataclass(frozen=True)
class Settings:
    period: float = 36000.0
    """Zero means never."""
    verbosity: int = 0
    arguments: tuple[str, ...] = ()
    injects_owner: bool = True
    logs_output: bool = True
    runs_at_once: int | None = None
    """A limit for one kind, beneath that for all."""


def for_kind(flags: Settings, watch: SdkWatch) -> Settings:
    suffix = f"{watch.kind}_{watch.group}".replace(".", "_").upper()
    verbosity = _from_environment(f"ANSIBLE_VERBOSITY_{suffix}", 0, MOST_VERBOSE)
    limits = (f"MAX_CONCURRENT_RECONCILES_{suffix}", f"WORKER_{suffix}")
    return replace(
        flags,
        period=watch.period or flags.period,
        verbosity=flags.verbosity if verbosity is None else verbosity,
        runs_at_once=next(filter(None, (_from_environment(n, 1, 9999) for n in limits)), None),
    )


def for_object(kind: Settings, obj: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    """Also says which annotations are ignored. A bad one must not stop a run or a deletion."""
    annotations, problems = obj["metadata"].get("annotations") or {}, []
    period, verbosity = kind.period, kind.verbosity
    try:
        period = parse_duration(annotations.get(PERIOD, period))
    except ValueError as error:
        problems.append(f"The annotation {PERIOD} is ignored: {error}.")
    try:
        verbosity = _whole_number(annotations.get(VERBOSITY, str(verbosity)), 0, MOST_VERBOSE)
    except ValueError as error:
        problems.append(f"The annotation {VERBOSITY} is ignored: {error}.")
    return replace(kind, period=period, verbosity=verbosity), problems


def verbosity_of(
    watch: SdkWatch, kind: Settings, own: Settings, obj: Mapping[str, Any]
) -> tuple[int, str | None]:
    """With Statebook's annotation, and a warning about that.

    Operator SDK's has no limit, which is safe only while the object's owner cannot read the output.
    """
    asked, problem = read_verbosity(obj["metadata"].get("annotations") or {}, watch.max_verbosity)
    most = max(kind.verbosity, watch.max_verbosity) if watch.history else MOST_VERBOSE
    return max(asked, min(own.verbosity, most)), problem


def _from_environment(name: str, least: int, most: int) -> int | None:
    """A group's hyphens stay in the name, but a shell can only set it with underscores."""
    text = os.environ.get(name) or os.environ.get(name.replace("-", "_"))
    try:
        return _whole_number(text, least, most) if text else None
    except ValueError as error:
        log.warning("%s is ignored: %s", name, error)
        return None


def _whole_number(text: str, least: int, most: int) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text) or not least <= int(text) <= most:
        raise ValueError(f"{text[:40]!r} is not a whole number from {least} to {most}")
    return int(text)
