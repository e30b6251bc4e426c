"""Writes a label selector in the syntax of the API server's `labelSelector` parameter."""

from statebook.config.files.mistakes import Place
from statebook.config.watches.schema import ExpressionShape, SelectorShape


def build_selector(shape: SelectorShape | None, place: Place) -> str:
    if shape is None:
        return ""
    labels = [f"{key}={value}" for key, value in shape.match_labels.items()]
    expressions = [
        _requirement(expression, place / "matchExpressions" / n)
        for n, expression in enumerate(shape.match_expressions)
    ]
    return ",".join(labels + expressions)


def _requirement(shape: ExpressionShape, place: Place) -> str:
    if shape.operator in ("In", "NotIn"):
        if not shape.values:
            place.report(f"the operator {shape.operator} needs `values`")
        return f"{shape.key} {shape.operator.lower()} ({','.join(shape.values)})"
    if shape.values:
        (place / "values").report(f"the operator {shape.operator} takes no `values`")
    return shape.key if shape.operator == "Exists" else f"!{shape.key}"
