"""Writes a label selector in the syntax of the API server's `labelSelector` parameter."""

from statebook.config.files.mistakes import Place
from statebook.config.watches.schema import ExpressionSchema, SelectorSchema


def build_selector(given: SelectorSchema | None, place: Place) -> str:
    if given is None:
        return ""
    labels = [f"{key}={value}" for key, value in given.match_labels.items()]
    expressions = [
        _requirement(expression, place / "matchExpressions" / n)
        for n, expression in enumerate(given.match_expressions)
    ]
    return ",".join(labels + expressions)


def _requirement(given: ExpressionSchema, place: Place) -> str:
    if given.operator in ("In", "NotIn"):
        if not given.values:
            place.report(f"the operator {given.operator} needs `values`")
        return f"{given.key} {given.operator.lower()} ({','.join(given.values)})"
    if given.values:
        (place / "values").report(f"the operator {given.operator} takes no `values`")
    return given.key if given.operator == "Exists" else f"!{given.key}"
