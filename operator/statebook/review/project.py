"""All that is wrong with a project, as far as its files can tell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from statebook.config.ansible.tasks import Task
from statebook.config.crds import completed_crds, crd_folder, crd_of
from statebook.config.files.documents import read_located
from statebook.config.files.manifests import objects_in
from statebook.config.files.mistakes import Mistakes, Place
from statebook.config.watch import Project, Watch
from statebook.errors import ConfigError, StatebookError
from statebook.kube.resources import Object
from statebook.review.change_control import change_control_findings
from statebook.review.crds import crd_findings, watch_findings
from statebook.review.credentials import connection_findings
from statebook.review.dependencies import dependency_findings
from statebook.review.facts import fact_findings
from statebook.review.findings import Finding, at, findings_of
from statebook.review.handlers import handler_findings
from statebook.review.inputs import input_problems
from statebook.review.playbooks import load_playbooks
from statebook.review.revision import revision_findings
from statebook.review.samples import sample_findings
from statebook.styles.registry import environment_warnings, migration_warnings


def review(project: Project) -> list[Finding]:
    crds, found = review_manifests(project)
    try:
        found += _playbook_findings(project, crds, _places(project))
    except StatebookError as error:
        found += findings_of(error)
    found += (Finding(line, warning=True) for line in environment_warnings(project))
    found += (Finding(line, warning=True) for line in migration_warnings(project))
    return list(dict.fromkeys(found))


def review_manifests(project: Project) -> tuple[list[Object], list[Finding]]:
    """No CRD is returned if one is broken: it would be reported again for each use of a field."""
    try:
        crds, found = completed_crds(project), list(crd_findings(project))
    except ConfigError as error:
        found = list(findings_of(error))
    if found:
        return [], [*found, *sample_findings(project, [])]
    places = _places(project)
    for watch in project.watches:
        place = places[watch.group, watch.kind]
        found += watch_findings(watch, crds, crd_folder(project), place)
        found += dependency_findings(watch, project, crds, place)
    return crds, [*found, *sample_findings(project, crds)]


def _places(project: Project) -> Mapping[tuple[str, str], Place]:
    """Of each entry. One that environment variables spell out is put at the top of the file."""
    mistakes = Mistakes(project.watches_file)
    places = defaultdict[tuple[str, str], Place](lambda: Place(mistakes, {}))
    with suppress(ConfigError):
        for entry, place in objects_in(read_located(mistakes)):
            places[entry.get("group") or "", entry["kind"]] = place
    return places


def _playbook_findings(
    project: Project, crds: Sequence[Object], places: Mapping[tuple[str, str], Place]
) -> Iterator[Finding]:
    wanted = [
        (entry, source)
        for entry in project.entries
        for source in dict.fromkeys(playbook.source for playbook in entry.all_playbooks)
    ]
    unlocked = {p.source for w in project.watches if w.vault_password for p in w.all_playbooks}
    answers = load_playbooks(project.root, [(s, watch.vars) for watch, s in wanted], unlocked)
    forced = {(w.group, w.kind) for w in project.watches if w.ssh and w.ssh.default_force_handlers}
    tasks = {}
    for (watch, source), loaded in zip(wanted, answers, strict=True):
        entry = at(places[watch.group, watch.kind])
        yield from (replace(each, where=each.where or entry) for each in loaded.findings)
        if (watch.group, watch.kind) not in forced:
            yield from handler_findings(loaded.tasks, source, watch.vars, project.root)
        tasks[watch.group, watch.kind, source] = loaded.tasks
    users = defaultdict[str, list[tuple[Watch, Task]]](list)
    for watch in project.watches:
        by_state = {
            state: tasks[watch.group, watch.kind, playbook.source]
            for state, playbook in watch.playbooks.items()
        }
        yield from fact_findings(watch, crd_of(crds, watch.group, watch.kind), by_state)
        reached = [task for each in by_state.values() for task in each]
        yield from connection_findings(watch, reached)
        reached += tasks[watch.group, watch.kind, watch.removed.source] if watch.removed else ()
        yield from revision_findings(watch, project.root, reached)
        yield from change_control_findings(watch, reached, places[watch.group, watch.kind])
        for task in reached:
            users[task.where].append((watch, task))
    for where, uses in users.items():
        yield from _input_findings(where, uses, crds)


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
