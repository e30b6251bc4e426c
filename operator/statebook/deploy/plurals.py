"""Finds a watched kind's plural without a cluster. A wrong one would make a useless role."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from statebook.config.crds import crd_folder, crd_of
from statebook.config.files.manifests import objects_in, read_manifests
from statebook.config.files.mistakes import Mistakes
from statebook.config.manifest_files import manifest_files
from statebook.config.watch import Entry, Project
from statebook.deploy.scopes import BUILT_IN_GROUPS, usual_plural
from statebook.errors import ConfigError
from statebook.kube.resources import Object
from statebook.styles.registry import style_of


def plural_of(entry: Entry, project: Project, crds: Sequence[Object]) -> str:
    """An entry without states may watch a kind that is not the project's own."""
    crd, stated = crd_of(crds, entry.group, entry.kind), entry.plural
    in_crd = str(crd["spec"]["names"]["plural"]) if crd else None
    if in_crd and stated and in_crd != stated:
        raise ConfigError(f"{entry.kind}: `plural` is {stated}, but its CRD says {in_crd}")
    if known := in_crd or stated:
        return known
    if style_of(entry).lifecycle:
        raise ConfigError(
            f"{entry.kind} is watched, but {crd_folder(project)} has no CRD for it in the group "
            f"{entry.group}. Put it there: the roles need its plural and its scope."
        )
    usual = usual_plural(entry.kind)
    if entry.group in BUILT_IN_GROUPS or usual in _named_in_rules(project, entry.group):
        return usual
    raise ConfigError(
        f"the roles need the plural of {entry.kind}.{entry.group}, and the project has no CRD for "
        f"it. Add the key `plural` to its entry in {project.watches_file.name}, with the NAME that "
        f"`kubectl api-resources --api-group={entry.group}` shows."
    )


def _named_in_rules(project: Project, group: str) -> set[str]:
    rules = (rule for rule in _rules(project) if group in (rule.get("apiGroups") or ()))
    return {str(name).partition("/")[0] for rule in rules for name in rule.get("resources") or ()}


def _rules(project: Project) -> Iterator[Mapping[str, Any]]:
    """Those under `permissions`, and those in the folder where Operator SDK keeps roles."""
    for entry in project.entries:
        yield from entry.permissions
    for path in manifest_files(project.root / "config/rbac"):
        with suppress(ConfigError):  # it may be a template, which then confirms nothing
            for obj, _ in objects_in(read_manifests(Mistakes(path))):
                rules = obj.get("rules") if isinstance(obj, dict) else None
                if isinstance(rules, list):
                    yield from (rule for rule in rules if isinstance(rule, dict))
