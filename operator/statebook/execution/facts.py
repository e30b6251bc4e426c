"""Makes one value of each fact from what the hosts of a run have set.

The later task wins, and the keys of `statebook_status` and `statebook_connection` count one by one.
Hosts that differ in one task are an error, since nothing says which of them is right.
"""

import json
from collections.abc import Iterator
from typing import Any

STATUS = "statebook_status"
CONNECTION = "statebook_connection"
SECRETS = "statebook_secrets"
WRITE_AHEAD = ("statebook_external_id", STATUS, CONNECTION)
SECRET = (CONNECTION, SECRETS)
"""Their values are masked."""
MAX_FACTS = 64


class FactError(Exception):
    pass


def texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text or number with its key, whatever the shape: a wrong one must not show a secret."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from texts_in(item, str(inner))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, key)
    elif value is not None and not isinstance(value, bool):
        yield key, str(value)


class RunFacts:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._disputed: set[str] = set()
        self._setters: dict[str, tuple[int, str]] = {}
        """By fact or status key: the step and the host that its value comes from."""
        self._first: dict[tuple[str, int], tuple[str, int]] = {}
        """By fact or status key, and step: the first host to set it, and its value's hash."""

    def assign(self, host: str, step: int, name: str, value: Any) -> None:
        """`step` numbers the task. It is higher for a later task, play or batch."""
        if name in self._disputed:
            return
        if name not in self.values and len(self.values) == MAX_FACTS:
            raise FactError(f"more than {MAX_FACTS} facts are named statebook_...")
        try:
            if name in (STATUS, CONNECTION) and isinstance(value, dict):
                wins = [k for k in value if self._wins(host, step, f"{name}.{k}", value[k])]
                earlier = self.values.get(name)
                merged = dict(earlier) if isinstance(earlier, dict) else {}
                self.values[name] = merged | {key: value[key] for key in wins}
            elif name == SECRETS or self._wins(host, step, name, value):
                self.values[name] = value
        except FactError:
            self.values.pop(name, None)
            self._disputed.add(name)
            raise

    def _wins(self, host: str, step: int, name: str, value: Any) -> bool:
        digest = hash(json.dumps(value, sort_keys=True))
        first_host, expected = self._first.setdefault((name, step), (host, digest))
        if first_host != host and digest != expected:
            raise FactError(f"hosts {' and '.join(sorted((first_host, host)))} disagree on {name}")
        last_step, last_host = self._setters.get(name, (step, host))
        # Under the free strategy, a slow host may reach a task after another has run a later one.
        if step < last_step and host != last_host:
            return False
        self._setters[name] = (step, host)
        return True
