"""The keys that relate an entry's objects to others: `dependencies` and `watchChildStatus`."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from statebook.config.files.mistakes import Place, nearest, quoted
from statebook.config.watch import Dependency
from statebook.config.watches import field_types
from statebook.config.watches.field_types import OneOrMore
from statebook.config.watches.keys import Schema

_WITHOUT_VERSION = ("Secret", "ConfigMap")
_NEVER_THE_OBJECTS = (
    "an object cannot choose a namespace, or whoever may create one could read from any"
)


def _spelled(pattern: str, complaint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{quoted(text)} {complaint}")
        return text

    return AfterValidator(check)


_ApiVersion = Annotated[
    str, _spelled(r"([a-z0-9.-]+/)?[a-z][a-z0-9-]*", "is not one, such as apps/v1")
]
_Namespace = Annotated[
    str,
    _spelled(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", f"is not a namespace's name; {_NEVER_THE_OBJECTS}"
    ),
]
_Condition = Annotated[
    str, _spelled(r"([a-z0-9.-]+/)?[A-Za-z][\w.-]*", "is not a condition's type, such as Ready")
]
ChildKind = Annotated[
    str,
    _spelled(r"[A-Z][A-Za-z0-9]*(\.[a-z0-9.-]+)?", "is not a kind, such as Service or Job.batch"),
]


class DependencySchema(Schema):
    """Another object, which playbooks can read and whose changes run them."""

    api_version: _ApiVersion | None = None
    """Such as cache.example.com/v1. A Secret or ConfigMap needs none."""
    kind: field_types.Kind
    """Any kind that the cluster serves."""
    name: field_types.ObjectName | None = None
    """Its name, if that is the same for every object."""
    name_from: field_types.FieldName | None = None
    """The object's field that holds its name, such as spec.passwordSecretRef.name."""
    namespace: _Namespace | None = None
    """Where it is, if not in the object's namespace. Only with `name`."""
    operator_namespace: bool = False
    """It is in the operator's own namespace. Only with `name`."""
    optional: bool = False
    """Whether the nameFrom field may be unset."""
    needed_for_deletion: bool = True
    """Whether deletion waits while it is absent."""
    wait_for: _Condition | None = None
    """A condition of it that must be True before any run starts, such as Ready."""
    fields: Annotated[list[field_types.FieldName], Field(min_length=1), OneOrMore] = []
    """The only fields whose change counts, such as status.endpoint."""
    protect: Literal["always", "namespace"] | None = None
    """Keeps it until its users have gone: always, or while its namespace or a user is deleted."""
    plural: field_types.Plural | None = None
    """For `statebook manifests`, if the kind is a custom resource of another project."""

    @model_validator(mode="before")
    @classmethod
    def _no_namespace_from_the_object(cls, value: Any) -> Any:
        if isinstance(value, dict) and "namespaceFrom" in value:
            raise ValueError(f"there is no `namespaceFrom`; {_NEVER_THE_OBJECTS}")
        return value


def build_dependency(name: str, given: DependencySchema, place: Place) -> Dependency:
    if bool(given.name) == bool(given.name_from):
        place.report(f"dependency {name} needs either `name` or `nameFrom`, and not both")
    elif given.optional and given.name:
        (place / "optional").report(
            "`optional` lets the `nameFrom` field be unset, so it has no effect with `name`"
        )
    if given.namespace and given.operator_namespace:
        place.report(f"dependency {name} takes `namespace` or `operatorNamespace`, and not both")
    elif given.name_from and (given.namespace or given.operator_namespace):
        key = "namespace" if given.namespace else "operatorNamespace"
        (place / key).report(
            f"`{key}` goes only with `name`: with `nameFrom`, whoever may create an object could "
            f"read any {given.kind} there"
        )
    if not given.api_version and given.kind not in _WITHOUT_VERSION:
        near = nearest(given.kind, _WITHOUT_VERSION, cutoff=0.8)
        fix = f'; did you mean "{near}"?' if near else " without an `apiVersion`; add its own"
        (place / "kind").report(f"dependencies.{name}.kind cannot be {quoted(given.kind)}{fix}")
    dependency = Dependency(
        **given.model_dump(exclude={"api_version", "fields", "name_from"}),
        api_version=given.api_version or "v1",
        name_from=given.name_from,
        fields=tuple(given.fields),
    )
    if dependency.holds_data and given.wait_for:
        (place / "waitFor").report(f"a {given.kind} has no conditions; leave out `waitFor`")
    for path in given.fields if dependency.holds_data else ():
        if path[0] not in ("data", "binaryData", "metadata", "type", "immutable"):
            field = field_types.format_field_path(path)
            (place / "fields").report(f"a {given.kind} has no field {field}; a key is data.KEY")
    return dependency
