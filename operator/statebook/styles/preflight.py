"""Finds a project's kinds in a cluster, and what is in their way there."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from statebook.config.watch import Entry, Project
from statebook.control.permissions import Permission
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover
from statebook.styles.registry import style_of
from statebook.styles.states.dependency_kinds import dependency_permissions, served_kinds


@dataclass
class Preflight:
    kinds: list[tuple[Entry, Served]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    permissions: list[Permission] = field(default_factory=list)
    """What the reconcilers need. The caller adds its own, and checks them together."""


async def preflight(api: Api, project: Project, namespaces: Sequence[str], home: str) -> Preflight:
    found = Preflight()
    for entry in project.entries:
        try:
            served = await discover(api, entry.api_version, entry.kind)
        except ApiError:
            raise
        except StatebookError as error:
            found.problems.append(str(error))
            continue
        style = style_of(entry)
        found.kinds.append((entry, served))
        found.problems += await style.crd_problems(api, served)
        found.permissions += style.permissions(served, namespaces, home)
        if watch := style.lifecycle:
            kinds, problems = await served_kinds(api, watch)
            found.problems += problems
            found.permissions += dependency_permissions(watch, served, kinds, namespaces, home)
    found.problems = list(dict.fromkeys(found.problems))
    return found
