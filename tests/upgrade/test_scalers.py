"""Scalers that the release left in the middle of their work."""

import shutil
import tarfile

import pytest

from tests.harness.history import archive_release
from tests.scaler.project import ACTIVE, Scaler, ScalerProject, distinct

pytestmark = pytest.mark.long
FLAGS = ("--max-concurrent-reconciles", "8", "--disable-admission-webhook")


@pytest.mark.parametrize("playbooks", ["kept", "replaced"])
def test_every_stage_carries_on(
    cluster, namespace, tmp_path, start_release, start_operator, playbooks
):
    project = ScalerProject(cluster, tmp_path)
    shutil.rmtree(project.root / "playbooks/scaler/tasks")
    with tarfile.open(archive_release(tmp_path / "old.tar", paths=["playbooks/scaler"])) as old:
        old.extractall(project.root, filter="data")
    release = start_release(project.watches_file, *FLAGS)

    def scaler(name):
        return Scaler(project, namespace, name).create_workload(2, podManagementPolicy="Parallel")

    failed = scaler("failed").script(pre_scale="fail").create(1)
    active = {stage: scaler(stage.lower()).hold_in(stage).create(1) for stage in ACTIVE}
    for stage, one in active.items():
        one.held_in(stage)
    failed.failed()
    release.kill()

    if playbooks == "replaced":
        project.copy_bundled("playbooks/scaler")
    for stage, one in active.items():
        one.release(stage)
    failed.script(pre_scale="done").resume()
    start_operator(project.watches_file, *FLAGS)
    for one in active.values():
        one.ready()
        assert (distinct(one.trail), one.pods) == (["pre_scale 2>1", "post_scale 2>1"], [0])
    assert [len(one.trail) for one in active.values()] == [3, 2, 3]
    assert "failure" not in failed.ready()["status"]
    assert failed.trail == ["pre_scale 2>1", "on_failure 2>1", "pre_scale 2>1", "post_scale 2>1"]
    project.remove()
