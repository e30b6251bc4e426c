"""Finds a watched kind's plural without a cluster. A wrong one would make a useless role."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from statebook.config.crds import crd_folder, crd_of
from statebook.config.files.manifests import objects_in, read_manifests
from statebook.config.files.mistakes import Mistakes
from statebook.config.manifest_files import manifest_files
from statebook.config.watch import Entry, Project, Watch
from statebook.deploy.scopes import BUILT_IN_GROUPS, cluster_scoped, usual_plural
from statebook.errors import ConfigError
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Object, Resource
from statebook.styles.registry import style_of

_MANIFEST_FOLDERS = ("config", "deploy", "manifests", "bundle")
"""Where the layouts of Operator SDK and OLM keep CRDs and roles."""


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
    return _foreign_plural(entry.group, entry.kind, project, "entry")


def dependency_kinds(watch: Watch, project: Project, crds: Sequence[Object]) -> dict[str, Served]:
    """By key. A kind of another project is taken to be namespaced."""
    kinds = {}
    for key, each in watch.dependencies.items():
        group = each.api_version.rpartition("/")[0]
        crd = crd_of(crds, group, each.kind)
        plural = crd["spec"]["names"]["plural"] if crd else each.plural
        plural = plural or _foreign_plural(group, each.kind, project, f"dependency {key}")
        namespaced = (group, plural) not in cluster_scoped(crds)
        kinds[key] = Served(each.kind, Resource(each.api_version, plural), namespaced, frozenset())
    return kinds


def _foreign_plural(group: str, kind: str, project: Project, where: str) -> str:
    usual = usual_plural(kind)
    if group in BUILT_IN_GROUPS:
        return usual
    others = list(_other_manifests(project))
    for obj in (each for each in others if each.get("kind") == "CustomResourceDefinition"):
        match obj.get("spec"):
            case {"group": its_group, "names": {"kind": its_kind, "plural": str(plural)}}:
                if (its_group, its_kind) == (group, kind):
                    return plural
    if usual in _named_in_rules(project, others, group):
        return usual
    raise ConfigError(
        f"the roles need the plural of {kind}.{group}, and the project has no CRD for it. Add the "
        f"key `plural` to its {where} in {project.watches_file.name}, with the NAME that "
        f"`kubectl api-resources --api-group={group}` shows."
    )


def _named_in_rules(project: Project, manifests: list[Object], group: str) -> Iterator[str]:
    rules: list[Any] = [rule for entry in project.entries for rule in entry.permissions]
    for obj in manifests:
        if isinstance(obj.get("rules"), list):
            rules += obj["rules"]
    for rule in rules:
        match rule:
            case {"apiGroups": [*groups], "resources": [*names]} if group in groups:
                yield from (str(name).partition("/")[0] for name in names)


def _other_manifests(project: Project) -> Iterator[Object]:
    for folder in _MANIFEST_FOLDERS:
        for path in manifest_files(project.root / folder):
            with suppress(ConfigError):  # it may be a template, which then confirms nothing
                found = objects_in(read_manifests(Mistakes(path)))
                yield from (obj for obj, _ in found if isinstance(obj, dict))
