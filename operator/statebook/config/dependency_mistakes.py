"""Finds the fields and conditions that a dependency's kind lacks, for `check` and for start-up."""

from collections.abc import Iterator, Mapping
from typing import Any

from statebook.config.ansible.layout import Layout
from statebook.config.ansible.sources import find_sources
from statebook.config.files.mistakes import hint, nearest, quoted
from statebook.config.status_schema import has_field, schema_of
from statebook.config.watch import Dependency, Project, Watch
from statebook.config.watches.field_types import format_field_path
from statebook.lifecycle.facts import OUR_CONDITIONS
from statebook.lifecycle.observation import value_at

Problems = Iterator[tuple[str, str]]
"""Each with the key that it is about."""

_CONDITION_TYPES = ("properties", "status", "properties", "conditions", "items", "properties")


def schema_problems(dependency: Dependency, crd: Mapping[str, Any]) -> Problems:
    kind, version = dependency.kind, dependency.api_version.rpartition("/")[2]
    served = [each["name"] for each in crd["spec"]["versions"] if each.get("served")]
    if version not in served:
        yield "apiVersion", f"the CRD of {kind} does not serve {version}{hint(version, served)}"
        return
    for path in dependency.fields:
        if not has_field(crd, version, path):
            fix = "correct `fields`, or add the field to the schema"
            yield "fields", f"the CRD of {kind} has no field {format_field_path(path)}; {fix}"
    if wanted := dependency.wait_for:
        types = value_at(schema_of(crd, version), (*_CONDITION_TYPES, "type", "enum"))
        if not has_field(crd, version, ("status", "conditions")):
            yield "waitFor", f"the CRD of {kind} has no status.conditions, so it is never {wanted}"
        elif types and wanted not in types:
            yield "waitFor", f"the CRD of {kind} has no condition {wanted}{hint(wanted, types)}"


def condition_problems(dependency: Dependency, project: Project) -> Problems:
    """A kind with states takes any condition, so this asks whether its playbooks could set it."""
    wanted, watch = dependency.wait_for, watch_of(dependency, project)
    if not wanted or not watch or wanted in OUR_CONDITIONS:
        return
    files = find_sources(watch.playbooks.values(), watch.vars, Layout(project.root))
    text = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    text += str(watch.vars)
    near = nearest(wanted, OUR_CONDITIONS, cutoff=0.8)
    if "statebook_conditions" not in text or (near and wanted not in text):
        fix = f'did you mean "{near}"?' if near else "set it with statebook_conditions"
        yield "waitFor", f"{watch.kind} has no condition {quoted(wanted)}; {fix}"


def watch_of(dependency: Dependency, project: Project) -> Watch | None:
    """The project's own entry with states for that kind."""
    kind = dependency.api_version.rpartition("/")[0], dependency.kind
    return next((each for each in project.watches if (each.group, each.kind) == kind), None)
