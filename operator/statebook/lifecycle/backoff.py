"""How long to wait before trying again."""

FIRST = 1.0
LONGEST = 300.0


def backoff(failures: int, jitter: float = 0.0) -> float:
    """Doubles from one second to five minutes. `jitter`, from 0 to 1, takes up to a fifth off."""
    return min(FIRST * 2.0 ** min(max(failures - 1, 0), 16), LONGEST) * (1 - jitter / 5)
