"""What the release's VidraResources applied stays as it is, under the release's own CRD too."""

import secrets
import tarfile

import pytest
import yaml

from statebook.testing import condition
from tests.harness.history import archive_release
from tests.harness.objects import annotate, core
from tests.harness.project import Project, bundled_watch
from tests.sync.applying import MANAGED_BY, job, workload
from tests.sync.project import binding, config_map, manifest, resource

pytestmark = pytest.mark.long


def test_nothing_is_made_again_and_the_old_crd_still_serves(
    release, start_release, start_operator, cluster, namespace, tmp_path
):
    old, new = tmp_path / "old", tmp_path / "new"
    paths = ("watches.yaml", "playbooks", "roles", "crds")
    with tarfile.open(archive_release(tmp_path / "old.tar", paths=paths)) as archive:
        archive.extractall(old, filter="data")
    watches = yaml.safe_load((old / "watches.yaml").read_text())
    watches = [watch for watch in watches if watch["kind"] == "VidraResource"]
    (old / "watches.yaml").write_text(yaml.safe_dump(watches))
    crds = yaml.safe_load_all(release.statebook("crds", cwd=old))
    cluster.apply([crd for crd in crds if crd["spec"]["names"]["kind"] == "VidraResource"])
    grant = cluster.apply(binding(namespace))

    def apply(*objects):
        app = resource("VidraResource", "app", manifest=manifest(*objects))
        return cluster.wait_ready(cluster.apply(app, namespace))

    def versions():
        placed = (o | {"metadata": o["metadata"] | {"namespace": namespace}} for o in kept)
        live = [cluster.get(o)["metadata"] for o in placed]
        return [(each["uid"], each.get("generation") or each["resourceVersion"]) for each in live]

    handed = workload(replicas=0, container={"env": [{"name": "A", "value": "a"}]})
    cluster.kubectl("apply", "-n", namespace, "-f-", input=manifest(handed))
    cluster.kubectl("annotate", "-n", namespace, "deploy/web", f"{MANAGED_BY}={namespace}/app")
    secret = core("Secret", "s", stringData={"a": "1"})
    kept = [job(ttlSecondsAfterFinished=60), secret, config_map("a"), handed]
    running = start_release(old / "watches.yaml")
    app = apply(*kept, config_map("leaving"))
    running.kill()
    before = versions()

    new.mkdir()
    project = Project(new)
    project.copy_bundled("playbooks", "roles", "crds")
    project.write({"watches.yaml": yaml.safe_dump([bundled_watch("VidraResource")])})
    start_operator(project.watches_file)
    annotate(cluster, app, "reconcile-at", request := secrets.token_hex(4))
    after = cluster.wait_for(app, lambda live: live["status"]["statebook"]["request"] == request)
    assert "timeout" not in after["spec"]
    assert condition(after, "Ready")["status"] == "True"
    assert after["status"]["managedResources"] == app["status"]["managedResources"]
    assert versions() == before

    apply(*kept[:-1], workload(replicas=0))
    assert cluster.get("ConfigMap", "leaving", namespace) is None
    web = cluster.get("Deployment", "web", namespace)
    assert "env" not in web["spec"]["template"]["spec"]["containers"][0]
    cluster.delete(app)
    cluster.wait_gone(app)
    assert cluster.get(web) is None
    cluster.delete(grant)
