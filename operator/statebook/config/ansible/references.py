"""Where in a playbook a file or role is named, and which files a task writes."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from statebook.config.ansible.tasks import FREE_FORM, Task, texts, words

INCLUDES = {"import_playbook", "include_tasks", "import_tasks", "include_vars", "vars_files"}
FILE_KEYS = INCLUDES | {"src", "template", "script"}
FILE_KEYS |= {"with_file", "with_fileglob", "with_first_found", "with_template", "with_filetree"}
ROLE_KEYS = {"roles", "include_role", "import_role", "dependencies"}
TOOL_KEYS = {"chart_ref", "values_files", "post_renderer", "kustomize"}
"""Helm and Kustomize read these, so they are relative to the working folder and hold no tasks."""

_LOOKUP = re.compile(
    r"""\b(?:lookup|query|q)\(\s*['"][\w.]*?"""
    r"""(file|template|fileglob|first_found|filetree|\bini|unvault|kustomize)['"]"""
    r"(?=((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+))"  # up to its closing parenthesis
)
_JINJA_INCLUDE = re.compile(
    r"""\{%[-+]?\s*(?:include|import|from|extends)\s+(?:['"]([^'"]+)|([\w.]+))"""
)
_COLLECTION = re.compile(r"(?:^|(?<=^with_))(?:ansible|community|kubernetes)\.\w+\.")
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")
_TOOL = re.compile(r"\b(helm|kubectl|kustomize|oc)\s")
_FILE_OPTIONS = ("-f", "-k", "--filename", "--kustomize", "--values")
_EDITORS = ("lineinfile", "blockinfile", "replace", "ini_file", "xml")


def names(value: Any, key: str) -> Iterator[str]:
    """The files or roles in the value of such a key."""
    inner = ("role", "name") if key in ROLE_KEYS else ("file", "files", "dir", "path", "cmd")
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from names(item, key)
    elif isinstance(value, dict):
        found = list(names([value.get(each) for each in (*inner, FREE_FORM)], key))
        yield from found
        # first_found tries each of its `files` in each of its `paths`.
        yield from (f"{folder}/{name}" for folder in texts(value.get("paths")) for name in found)


def in_mapping(mapping: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each name with its key. The keys count anywhere, as in the items of a loop."""
    for written, value in mapping.items():
        key = _COLLECTION.sub("", written)
        is_remote_chart = key == "chart_ref" and mapping.get("chart_repo_url")
        if (key in FILE_KEYS or key in ROLE_KEYS or key in TOOL_KEYS) and not is_remote_chart:
            yield from ((key, name) for name in names(value, key))


def in_jinja(text: str) -> Iterator[tuple[str, str]]:
    for literal, variable in _JINJA_INCLUDE.findall(text):
        yield "template", literal or f"{{{{ {variable} }}}}"
    for plugin, arguments in _LOOKUP.findall(text):
        key = "kustomize" if plugin == "kustomize" else "lookup"
        yield key, f"{{{{ arguments([]{arguments}) }}}}"
        if plugin in ("file", "template", "fileglob", "first_found"):
            # The pieces of a name count too: 'parts/' ~ anything is somewhere in parts/.
            start = arguments.partition(")")[0]
            for name in _QUOTED.findall(start) or ["{{ computed }}"]:
                yield "piece", name.lstrip("/") if "_dir" in start else name


def command_words(task: Task) -> list[str]:
    """Those that could name a file, as seen from the playbook's working folder."""
    found = []
    for word in words(task.command):
        found += word.split("=", 1) if word.startswith("-") else [word.strip("'\";")]
    return found


def in_command(task: Task) -> Iterator[tuple[str, str]]:
    """What helm, kubectl and kustomize are given. A bare word may be a chart or an overlay."""
    found = command_words(task) if _TOOL.search(task.command) else []
    for before, word in pairwise(found):
        yield "values_files" if before in _FILE_OPTIONS else "package", word


def outputs(task: Task) -> Iterator[str]:
    """The files and folders that the task writes."""
    keys = ["destination", "output_dir", "creates"]
    if task.module in _EDITORS or task.module.startswith(("openssl_", "openssh_", "x509_")):
        keys.append("path")
    if task.module not in ("file", "stat"):  # for these, `dest` is another name of `path`
        keys.append("dest")
    yield from texts([task.args.get(key) for key in keys])
    for target in re.findall(r"(?:>|\btee\s(?:-a\s)?|\s-o\s)\s*([^\s>&].*)", task.command):
        yield words(target)[0].strip("'\";")
    if task.args.get("dependency_update") or task.args.get("dep_up"):
        chart = task.args.get("chart_ref")
        yield from (f"{chart}/Chart.lock", f"{chart}/charts/*.tgz")
