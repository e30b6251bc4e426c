"""The lifecycle keeps its promises under every interleaving, up to a number of disturbances.

`make model` raises each bound by MODEL_EXTRA.
"""

import os
import sys
import tarfile
from pathlib import Path

import pytest

from tests.harness.history import archive_release
from tests.model import system
from tests.model.lifecycles import FirstRelease
from tests.model.search import explore
from tests.model.system import SHORT, System

pytestmark = pytest.mark.model

EXTRA = int(os.environ.get("MODEL_EXTRA", "0"))
TWO = ("staging", "prod")
SYSTEMS = {
    "every state": ({}, 2),
    "no polling states": ({"playbooks": SHORT}, 2),
    "no id": ({"playbooks": SHORT, "saves_id": False}, 2),
    "name taken": ({"playbooks": SHORT, "saves_id": False, "name_taken": True}, 2),
    "import": ({"playbooks": SHORT, "imports": "theirs"}, 2),
    "import of nothing": ({"playbooks": SHORT, "imports": "nothing"}, 2),
    "two operators": ({"playbooks": SHORT, "environments": TWO}, 2),
    # A backup, a deletion and a restore are three disturbances already.
    "restore": ({"playbooks": SHORT, "only": ("delete", "restore")}, 5),
    "restore, no id": ({"playbooks": SHORT, "saves_id": False, "only": ("delete", "restore")}, 5),
    "restore of an edit": ({"playbooks": SHORT, "only": ("delete", "restore", "edit spec")}, 3),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_no_interleaving_breaks_a_promise(name):
    options, bound = SYSTEMS[name]
    report = explore(System(**options), bound + EXTRA)
    print(f"{name}: {report.states:,} states within {bound + EXTRA} disturbances")
    assert report.counterexample is None, f"\n{report.counterexample}"
    assert report.states > 1000


def test_a_write_from_a_stale_read_would_break_one():
    careless = System(SHORT, preconditions=False, only=("stale", "delete"))
    assert explore(careless, 3).counterexample


@pytest.fixture(scope="module")
def first_release(tmp_path_factory, programs):
    """Its lifecycle package, importable beside the present one."""
    home = tmp_path_factory.mktemp("release")
    archive = archive_release(home / "old.tar", paths=["operator/statebook/lifecycle"])
    package = home / "first_release/lifecycle"
    package.mkdir(parents=True)
    with tarfile.open(archive) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            source = files.extractfile(member).read().decode()
            renamed = source.replace("from statebook.", "from first_release.")
            (package / Path(member.name).name).write_text(renamed)
    sys.path.append(str(home))
    yield FirstRelease
    sys.path.remove(str(home))


@pytest.mark.parametrize(
    ("options", "rule", "disturbances"),
    [
        ({"environments": TWO}, system.ELSEWHERE, ["it is deleted"]),
        (
            {"only": ("delete", "restore")},
            system.LIVE,
            ["it is deleted", "a backup is taken", "the backup is restored"],
        ),
        ({}, system.LEAKED, ["its status is lost", "it is deleted"]),
        ({"saves_id": False, "name_taken": True}, system.UNOWNED, ["it is deleted"]),
    ],
    ids=["second operator", "restored status", "lost record", "waiting Initial"],
)
def test_it_finds_the_faults_of_the_first_release(first_release, options, rule, disturbances):
    found = explore(System(SHORT, lifecycle=first_release, **options), 3).counterexample
    print(found)
    assert (found.rule, set(disturbances) <= set(found.steps)) == (rule, True)
