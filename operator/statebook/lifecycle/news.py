"""The Events that a write of status calls for: one per transition and per new problem."""

from dataclasses import dataclass

from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.status import stored_conditions, warnings_of


@dataclass(frozen=True)
class News:
    reason: str
    message: str
    warning: bool = True


def news_of(seen: Observation, hold: Hold) -> list[News]:
    old, new = seen.record, hold.record
    told = {name: c.get("message", "") for name, c in stored_conditions(seen.status).items()}
    news = []
    failed = new.error is not None and new.error != old.error
    if failed:
        news.append(News("Failed", str(new.error)))
    if new.state != old.state:
        move = f"{old.state} -> {new.state}" + (f": {new.message}" if new.message else "")
        news.append(News(new.state, move, warning=False))
    if hold.stalled and hold.stalled != told.get("Stalled") and not failed:
        news.append(News("Stalled", hold.stalled))
    for warning in warnings_of(seen, hold):
        if warning not in told.get("State", ""):
            news.append(_about(seen, hold, warning))
    return news


def _about(seen: Observation, hold: Hold, warning: str) -> News:
    if warning != hold.note:
        return News("BadAnnotation", warning)
    return News("Skipped", warning, False) if seen.wishes.skip else News("Throttled", warning)
