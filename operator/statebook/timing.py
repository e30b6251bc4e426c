"""The operator's own waits. The defaults suit production, and `--timing` shortens them in tests."""

from dataclasses import dataclass, fields

from statebook.errors import ConfigError
from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.durations import parse_duration


@dataclass(frozen=True)
class Timing:
    """All in seconds."""

    retry: float = 1.0
    """The first wait of every backoff. The longest is 300 times that."""
    lease: float = 15.0
    """How long a Lease lasts."""
    watch: float = 30.0
    """The server ends each watch after this long, so that one that hangs is noticed."""
    stuck: float = 300.0
    """A step that outlasts its run's timeout by this much fails the liveness probe."""
    patience: float = 8.0
    """How long the runs of other kinds and namespaces may keep an object from a run slot."""

    @classmethod
    def parse(cls, text: str) -> "Timing":
        """From `retry=100ms,lease=3s`."""
        names, given = [each.name for each in fields(cls)], {}
        for item in filter(str.strip, text.split(",")):
            name, _, value = (part.strip() for part in item.partition("="))
            if name not in names:
                raise ConfigError(f'--timing has no "{name}"; choose from {", ".join(names)}')
            try:
                given[name] = parse_duration(value)
            except ValueError as error:
                raise ConfigError(f"--timing {name}: {error}") from None
        timing = cls(**given)
        if min(timing.lease, timing.watch) < 1 or timing.retry < 0.01:
            raise ConfigError("--timing needs at least 1s for lease and watch, and 10ms for retry")
        return timing

    @property
    def backoff(self) -> Backoff:
        return Backoff(self.retry, 300 * self.retry)

    @property
    def watch_patience(self) -> float:
        """When we give up on a watch that the server should have ended."""
        return self.watch + min(self.watch, 10)
