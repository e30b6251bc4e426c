"""How long to wait before trying again."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Exponential: each wait is twice the one before, up to `longest`."""

    first: float = 1.0
    longest: float = 300.0

    def __call__(self, failures: int, jitter: float = 0.0) -> float:
        """`jitter`, from 0 to 1, takes up to 20% off."""
        doubled = self.first * 2.0 ** min(max(failures - 1, 0), 16)
        return min(doubled, self.longest) * (1 - jitter / 5)
