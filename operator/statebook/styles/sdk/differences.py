"""Finds what in a project behaves differently here than under ansible-operator."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import Layout, is_file
from statebook.config.ansible.sources import Sources
from statebook.config.ansible.tasks import Task
from statebook.config.crds import completed_crds
from statebook.config.files.documents import read_text
from statebook.config.files.mistakes import shown
from statebook.config.watch import Project, SdkWatch
from statebook.errors import ConfigError
from statebook.kube.client.ownership import HELM_POLICY
from statebook.lifecycle.durations import format_duration
from statebook.styles.sdk.snake_case import snake_case
from statebook.styles.sdk.variables import is_reserved, object_variable

_UNSET = re.compile(r"\$\{[A-Za-z_]\w*\}")
_IDLE_KEYS = {
    "maxWorkers": "MAX_CONCURRENT_RECONCILES",
    "maxConcurrentReconciles": "MAX_CONCURRENT_RECONCILES",
    "ansibleVerbosity": "ANSIBLE_VERBOSITY",
}
_CLIENT = re.compile(r"(?<![\w.-])(kubectl|oc|helm)\s+[^\n;|&]*")
_NAMES_A_NAMESPACE = re.compile(r"\s(-n|-A|--namespace|--all-namespaces|repo|template|version)")
_IN_TEXT = {
    r"localhost:8888|127\.0\.0\.1:8888": "the proxy has no fixed port; read it from $KUBECONFIG",
    r"/tmp/ansible-operator": "runs leave no artifacts, and nothing is under /tmp/ansible-operator",
    r"KUBERNETES_SERVICE_|K8S_AUTH_(?!KUBECONFIG)": (
        "of the variables that lead to the cluster, playbooks get only the two for the kubeconfig"
    ),
    rf"{re.escape(HELM_POLICY)}\W+keep": "such an object gets no owner, so it is never collected",
}


def differences(project: Project) -> list[str]:
    """One line each. None is a mistake: the project runs all the same."""
    layout, kinds_by_line = Layout(project.root), defaultdict(list)
    for watch in project.sdk_watches:
        for line in _of_entry(watch, _crd_version(project, watch)):
            kinds_by_line[line].append(watch.kind)
    found = [f"{', '.join(kinds)}: {line}" for line, kinds in kinds_by_line.items()]
    for watch in project.sdk_watches:
        found += _of_sources(watch, layout)
    if project.sdk_watches:
        found += _of_project(project, layout)
    for each in project.watches:
        if each.former and each.former.finalizer:
            name = each.former.finalizer.name
            found.append(f"{each.kind}: keep `formerly` until no object has the finalizer {name}")
    return list(dict.fromkeys(found))


def _of_entry(watch: SdkWatch, crd_version: dict[str, Any] | None) -> Iterator[str]:
    if "markUnsafe" not in watch.written:
        yield "Jinja in an object stays text, unless the entry says `markUnsafe: false`"
    if "timeout" not in watch.written:
        yield f"a run is ended after {format_duration(watch.playbook.timeout)}; `timeout` sets that"
    if "maxRunnerArtifacts" in watch.written:
        yield "maxRunnerArtifacts has no effect, as runs leave no artifacts; read the log"
    for key, variable in _IDLE_KEYS.items():
        if key in watch.written:
            yield f"{key} has no effect, here or there; set {variable}_<KIND>_<GROUP>"
    variables = [watch.vars, watch.finalizer and watch.finalizer.vars]
    for reference in dict.fromkeys(_UNSET.findall(str(variables))):
        yield f"{reference} is not set here, and stays as written unless the operator has it"
    if crd_version is None:
        return
    if watch.manage_status and "status" not in (crd_version.get("subresources") or {}):
        yield "its CRD has no status subresource, so it runs without conditions"
    schema = (crd_version.get("schema") or {}).get("openAPIV3Schema") or {}
    for key in ((schema.get("properties") or {}).get("spec") or {}).get("properties") or {}:
        if is_reserved(name := snake_case(key) if watch.snake_case else key):
            whole = object_variable(watch)
            yield f"spec.{key} does not become the variable {name}; read it from {whole}_spec"


def _of_project(project: Project, layout: Layout) -> Iterator[str]:
    if len(project.sdk_watches) + len(project.watches) > 1:
        yield (
            "--max-concurrent-reconciles counts all kinds together; if one kind's playbook waits "
            "for another's, keep the first below that with MAX_CONCURRENT_RECONCILES_<KIND>_<GROUP>"
        )
    if layout.setting("inventory"):
        yield "the inventory of ansible.cfg or ANSIBLE_INVENTORY is used where it is, and alone"
    if is_file(layout.root / "ansible.cfg") and "ANSIBLE_CONFIG" not in os.environ:
        yield (
            "ansible.cfg applies, but for stdout_callback; ansible-operator reads it only as "
            "$ANSIBLE_CONFIG, ~/.ansible.cfg or /etc/ansible/ansible.cfg"
        )
    yield (
        "the metrics are statebook_* in place of ansible_operator_*, controller_runtime_* and "
        "workqueue_*, and log lines have another form"
    )


def _of_sources(watch: SdkWatch, layout: Layout) -> Iterator[str]:
    playbooks = [watch.playbook, *([watch.finalizer.playbook] if watch.finalizer else [])]
    sources = Sources(playbooks, watch.vars, layout)
    for task, _ in sorted(sources.tasks, key=lambda found: (found[0].file, found[0].line)):
        if task.module == "requeue_after":
            yield f"{task.where}: the pause starts when the playbook ends, not at this task"
        elif task.module == "debug" and str(task.args.get("verbosity")) in ("1", "2"):
            yield f"{task.where}: this task is skipped unless you pass --ansible-verbosity 2"
        elif client := _client_without_namespace(task):
            yield f"{task.where}: {client} defaults to the object's namespace; pass --namespace"
        elif _reaches_a_host(task) and layout.setting("host_key_checking") is None:
            yield f"{task.where}: SSH host keys are checked unless ANSIBLE_HOST_KEY_CHECKING=False"
    for path in sorted(sources.files):
        for number, line in enumerate(_text(path).splitlines(), 1):
            for pattern, difference in _IN_TEXT.items():
                if re.search(pattern, line) and not line.lstrip().startswith("#"):
                    yield f"{shown(path)}:{number}: {difference}"


def _client_without_namespace(task: Task) -> str | None:
    calls = _CLIENT.finditer(task.command.replace("\\\n", " "))
    return next((call[1] for call in calls if not _NAMES_A_NAMESPACE.search(call[0])), None)


def _reaches_a_host(task: Task) -> bool:
    host = task.keywords.get("delegate_to") or task.keywords.get("hosts") or "localhost"
    return task.module == "add_host" or str(host) not in ("localhost", "127.0.0.1", "all")


def _text(path: Path) -> str:
    try:
        return read_text(path) if path.suffix in (".yml", ".yaml", ".j2", ".sh") else ""
    except ConfigError:
        return ""


def _crd_version(project: Project, watch: SdkWatch) -> dict[str, Any] | None:
    try:
        specs = [crd["spec"] for crd in completed_crds(project)]
    except ConfigError:
        return None  # a mistake, and reported as one
    ours = (s for s in specs if (s["group"], s["names"]["kind"]) == (watch.group, watch.kind))
    return next((v for spec in ours for v in spec["versions"] if v["name"] == watch.version), None)
