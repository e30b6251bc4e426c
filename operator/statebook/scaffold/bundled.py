"""Takes one operator out of the bundled project, which is the root of Statebook's repository."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import Layout
from statebook.config.ansible.sources import find_sources
from statebook.config.crds import crd_files
from statebook.config.files.documents import read_located
from statebook.config.files.manifests import read_manifests
from statebook.config.files.mistakes import Mistakes
from statebook.config.load import load_project
from statebook.config.manifest_files import manifest_files

GROUPS = {
    "database": "db.statebook.dev",
    "sync": "sync.statebook.dev",
    "scaler": "autoscaling.statebook.dev",
}


def bundled_root() -> Path:
    """A wheel has the files inside the package. An editable install reads the checkout's own."""
    packaged = Path(__file__).resolve().with_name("project")
    return packaged if packaged.is_dir() else packaged.parents[3]


def scenario_files() -> dict[str, bytes]:
    """How a cluster and an operator come and go under Molecule is the same in every project."""
    root = bundled_root()
    names = ("default/background.sh", "*/create.yml", "*/destroy.yml")
    return _contents(root, {path for name in names for path in (root / "molecule").glob(name)})


def copy_of(name: str) -> dict[str, bytes]:
    """The watches of its API group, all that they use, and the group's CRDs and samples."""
    root, group = bundled_root(), GROUPS[name]
    project = load_project(root / "watches.yaml")
    paths = {
        path
        for path in (*crd_files(project), *manifest_files(root / "samples"))
        if group in (_group_of(each.value) for each in read_manifests(Mistakes(path)))
    }
    for watch in project.watches:
        if watch.group == group:
            paths |= find_sources(watch.playbooks.values(), watch.vars, Layout(root))
            paths |= {conversion.template for conversion in watch.conversions}
    watches = "---\n" + "\n".join(_entries(root / "watches.yaml", group))
    return _contents(root, paths) | {"watches.yaml": watches.encode()}


def _contents(root: Path, paths: set[Path]) -> dict[str, bytes]:
    own = sorted(path for path in paths if path.is_relative_to(root))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in own}


def _group_of(obj: dict[str, Any]) -> str:
    if obj["kind"] == "CustomResourceDefinition":
        return str(obj["spec"]["group"])
    return str(obj["apiVersion"]).rpartition("/")[0]


def _entries(watches_file: Path, group: str) -> Iterator[str]:
    """As they are written, each with the comments above it."""
    lines = watches_file.read_text().splitlines()
    (document,) = read_located(Mistakes(watches_file))
    starts = []
    for n in range(len(document.value)):
        start = (document.place / n).line - 1
        while start and lines[start - 1].startswith("#"):
            start -= 1
        starts.append(start)
    for entry, start, end in zip(document.value, starts, [*starts[1:], None], strict=True):
        if entry["group"] == group:
            yield "\n".join(lines[start:end]).strip() + "\n"
