"""Finds a project's kinds in a cluster, and what is in their way there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from statebook.config.watch import Entry, Project
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover
from statebook.styles.registry import style_of
from statebook.styles.states.dependency_kinds import served_kinds


class Located(NamedTuple):
    """An entry, with where the API serves its kind and those of its dependencies."""

    entry: Entry
    served: Served
    dependencies: Mapping[str, Served]


@dataclass
class Preflight:
    entries: list[Located] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def preflight(api: Api, project: Project) -> Preflight:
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
        found.problems += await style.crd_problems(api, served)
        watch = style.lifecycle
        kinds, problems = await served_kinds(api, watch, project) if watch else ({}, [])
        found.entries.append(Located(entry, served, kinds))
        found.problems += problems
    found.problems = list(dict.fromkeys(found.problems))
    return found
