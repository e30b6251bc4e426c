"""Reading an object's conditions."""

from statebook.local.api import Object


def conditions(obj: Object | None) -> list[Object]:
    return ((obj or {}).get("status") or {}).get("conditions") or []


def condition(obj: Object | None, type: str) -> Object | None:
    """The condition of that type, or None."""
    return next((each for each in conditions(obj) if each.get("type") == type), None)


def state(obj: Object | None) -> str | None:
    """The name of the object's state, or None before the operator has written one."""
    return (condition(obj, "State") or {}).get("reason")


def is_ready(obj: Object) -> bool:
    """Whether Ready is True for the object's present generation."""
    ready = condition(obj, "Ready") or {}
    generation = obj["metadata"].get("generation")
    return (
        ready.get("status") == "True" and ready.get("observedGeneration", generation) == generation
    )


def describe(obj: Object | None) -> str:
    """The conditions, one on each line, for a failure's message."""
    if obj is None:
        return "  the object does not exist"
    lines = [f"  generation {obj['metadata'].get('generation')}"]
    lines += [
        f"  {each.get('type')}={each.get('status')} {each.get('reason', '')}"
        f" (generation {each.get('observedGeneration')}) {each.get('message', '')}".rstrip()
        for each in conditions(obj)
    ]
    return "\n".join(lines if conditions(obj) else [*lines, f"  status {obj.get('status')}"])


def label(obj: Object) -> str:
    """`Kind namespace/name`, as in the operator's log."""
    metadata = obj["metadata"]
    namespace = f"{metadata['namespace']}/" if metadata.get("namespace") else ""
    return f"{obj['kind']} {namespace}{metadata['name']}"
