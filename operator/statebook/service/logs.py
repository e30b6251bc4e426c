"""Log lines as text or JSON, each with the object, state and run that it is about."""

import json
import logging
import sys
from typing import Literal

from statebook.lifecycle.durations import format_time

LogFormat = Literal["text", "json"]


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        about = " ".join(getattr(record, "about", {}).values())
        prefix = f"{format_time(record.created)} {record.levelname:<7} "
        prefix += f"[{about}] " if about else ""
        # Every line gets the prefix, so that text from an object cannot pass for a line of ours.
        return "\n".join(prefix + line for line in super().format(record).splitlines())


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": format_time(record.created), "level": record.levelname.lower()}
        about = getattr(record, "about", {})
        return json.dumps({**head, **about, "message": super().format(record)})


def set_up_logs(log_format: LogFormat, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("statebook").setLevel(level.upper())
    # kopf reports each retry as an error, and the shell reports what matters of that.
    logging.getLogger("kopf").setLevel(logging.DEBUG if level == "debug" else logging.CRITICAL)
    logging.getLogger("kopf.objects").setLevel(logging.ERROR)
