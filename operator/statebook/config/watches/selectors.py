"""A label selector as watches.yaml has it, and in the syntax of the API server's parameter."""

from typing import Literal

from statebook.config.files.mistakes import Place
from statebook.config.watches import field_types
from statebook.config.watches.keys import Schema


class ExpressionSchema(Schema):
    """One requirement on a label."""

    key: field_types.LabelKey
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is compared."""
    values: list[field_types.LabelValue] = []
    """For In and NotIn."""


class SelectorSchema(Schema):
    """A Kubernetes label selector."""

    match_labels: dict[field_types.LabelKey, field_types.LabelValue] = {}
    """Labels that must have these values."""
    match_expressions: list[ExpressionSchema] = []
    """Requirements that must all hold."""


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
