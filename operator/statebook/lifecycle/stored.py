"""The record as it is stored, in `.status.statebook`.

Every later release must open what an earlier one wrote. So a field may be added with a default,
and anything more needs a new `FORMAT` and a migration in `read_record`.
"""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from statebook.lifecycle.record import Record

FORMAT = 1

_GROUPS = ("progress", "upstream", "retry", "runs", "throttle", "changes")
_ADAPTER = TypeAdapter(Record)


class UnreadableRecordError(ValueError):
    """Starting afresh could repeat a create, so such an object is left to a person."""


def read_record(stored: object) -> Record:
    fields = stored if isinstance(stored, dict) else {}
    version = fields.get("version")
    if isinstance(version, int) and version > FORMAT:
        raise UnreadableRecordError(
            f".status.statebook has format {version}, which a newer Statebook wrote. "
            "Upgrade the operator."
        )
    problem = "version: not a known format"
    if version == FORMAT:
        try:
            # Each group takes its own keys from the flat mapping, and ignores the rest.
            return _ADAPTER.validate_python(fields | dict.fromkeys(_GROUPS, fields))
        except ValidationError as error:
            first = error.errors()[0]
            path = (str(step) for step in first["loc"] if step not in _GROUPS)
            problem = f"{'.'.join(path)}: {first['msg']}"
    raise UnreadableRecordError(
        f".status.statebook cannot be read ({problem}). Repair it, or remove it to have the "
        "object imported or created afresh."
    )


def write_record(record: Record) -> dict[str, Any]:
    fields = _ADAPTER.dump_python(record, mode="json", by_alias=True, exclude_defaults=True)
    for group in _GROUPS:
        fields |= fields.pop(group, {})
    return {"version": FORMAT, **fields}
