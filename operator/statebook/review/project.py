"""All that is wrong with a project, as far as its files can tell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from statebook.config.crds import completed_crds
from statebook.config.documents import read_located
from statebook.config.mistakes import Mistakes, Place
from statebook.config.watch import Project, SdkWatch, Watch
from statebook.errors import ConfigError, StatebookError
from statebook.kube.resources import Object
from statebook.review.crds import crd_findings, crd_of, watch_findings
from statebook.review.facts import fact_findings
from statebook.review.findings import Finding, at, findings_of
from statebook.review.inputs import input_problems
from statebook.review.playbooks import Source, Task, load_playbooks
from statebook.review.samples import sample_findings
from statebook.sdk.differences import differences


def review(project: Project) -> list[Finding]:
    places, found = _places(project), list[Finding]()
    try:
        crds = completed_crds(project)
    except ConfigError as error:
        found += findings_of(error)
    else:
        found += crd_findings(project)
    if found:
        crds = []  # a broken schema would be reported again for each use of its fields
    else:
        for watch in project.watches:
            found += watch_findings(watch, crds, places[watch.group, watch.kind])
    found += sample_findings(project, crds)
    try:
        found += _playbook_findings(project, crds, places)
    except StatebookError as error:
        found += findings_of(error)
    found += (Finding(line, warning=True) for line in differences(project))
    return list(dict.fromkeys(found))


def _places(project: Project) -> dict[tuple[str, str], Place]:
    return {
        (entry.get("group") or "", entry["kind"]): document.place / n
        for document in read_located(Mistakes(project.watches_file))
        for n, entry in enumerate(document.value)
    }


def _playbook_findings(
    project: Project, crds: Sequence[Object], places: Mapping[tuple[str, str], Place]
) -> Iterator[Finding]:
    every: list[Watch | SdkWatch] = [*project.watches, *project.sdk_watches]
    wanted = [(watch, source) for watch in every for source in dict.fromkeys(_sources(watch))]
    answers = load_playbooks(project.root, [(source, watch.vars) for watch, source in wanted])
    tasks = {}
    for (watch, source), loaded in zip(wanted, answers, strict=True):
        entry = at(places[watch.group, watch.kind])
        yield from (replace(each, where=each.where or entry) for each in loaded.findings)
        tasks[watch.group, watch.kind, source] = loaded.tasks
    users = defaultdict[str, list[tuple[Watch, Task]]](list)
    for watch in project.watches:
        by_state = {
            state: tasks[watch.group, watch.kind, playbook.source]
            for state, playbook in watch.playbooks.items()
        }
        yield from fact_findings(watch, crd_of(crds, watch.group, watch.kind), by_state)
        for task in (task for each in by_state.values() for task in each):
            users[task.where].append((watch, task))
    for where, uses in users.items():
        yield from _input_findings(where, uses, crds)


def _sources(watch: Watch | SdkWatch) -> list[Source]:
    if isinstance(watch, Watch):
        return [playbook.source for playbook in watch.playbooks.values()]
    return [watch.playbook.source, *([watch.finalizer.playbook.source] if watch.finalizer else [])]


def _input_findings(
    where: str, uses: Sequence[tuple[Watch, Task]], crds: Sequence[Object]
) -> Iterator[Finding]:
    """A task that several kinds share may read what only one of them has."""
    problems = [
        dict(input_problems(watch, crd_of(crds, watch.group, watch.kind), task.expressions))
        for watch, task in uses
    ]
    for name, problem in problems[0].items():
        if all(name in each for each in problems):
            yield Finding(f"{name} {problem}", where, warning=True)
