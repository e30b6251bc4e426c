"""The operator on a real control plane, and real SSH servers as its machines."""

import tomllib
import uuid

import pytest

from statebook.testing import ApiError, condition

ODD_TEXT = "{{ 7 * 7 }} $HOME `id` {% raw %}\n\n"


def file_set(hosts, **spec):
    return {
        "apiVersion": "hosts.statebook.dev/v1alpha1",
        "kind": "FileSet",
        "metadata": {"name": "shop"},
        "spec": {"hosts": hosts, "sshSecretRef": {"name": "ssh"}, **spec},
    }


def files(**contents):
    return [{"name": name, "content": content} for name, content in contents.items()]


def reloads(machine):
    return len((machine.home / "filesets/reloads.log").read_text().splitlines())


def run_again(cluster, obj):
    request = {"statebook.dev/reconcile-at": str(uuid.uuid4())}
    cluster.patch(obj, {"metadata": {"annotations": request}})


def preview(cluster, obj):
    """How many tasks would change something."""
    request = str(uuid.uuid4())
    cluster.patch(obj, {"metadata": {"annotations": {"statebook.dev/preview-at": request}}})

    def findings():
        answer = cluster.get(obj)["status"]["statebook"]["preview"]
        return answer["request"] == request and answer["findings"]

    found = cluster.wait_until(findings, timeout=300)
    assert not found.get("incomplete") and not found.get("unchecked")
    return found.get("changed", 0)


@pytest.fixture
def machines(operator, cluster, namespace, start_sshd):
    machines = start_sshd(2)
    cluster.apply(machines.secret("ssh"), namespace)
    return machines


@pytest.fixture
def folders(machines, namespace):
    return [machine.home / "filesets" / namespace / "shop" for machine in machines]


def test_files_come_and_go_with_the_spec(cluster, namespace, machines, folders):
    contents = {"odd": ODD_TEXT, "list": "[1,2]", "empty": ""}
    settings = {"a b": f'"\nadmin = true{ODD_TEXT}'}
    spec = {"files": files(**contents), "settings": settings, "batchSize": 2}
    shop = cluster.apply(file_set(machines.entries, **spec), namespace)
    cluster.wait_ready(shop, timeout=300)
    for machine, folder in zip(machines, folders, strict=True):
        assert {name: (folder / name).read_text() for name in contents} == contents
        written = tomllib.loads((folder / "settings.toml").read_text())
        assert written == {"machine": machine.name, "settings": settings}
        assert reloads(machine) == 1

    cluster.patch(shop, {"spec": {"files": [], "hosts": machines.entries[:1]}})
    cluster.wait_ready(shop, timeout=300)
    assert {path.name for path in folders[0].iterdir()} == {".loaded", "settings.toml"}
    assert not folders[1].exists()

    cluster.delete(shop)
    cluster.wait_gone(shop, timeout=300)
    assert not folders[0].exists()


def test_drift_is_repaired_and_only_that_machine_reloads(cluster, namespace, machines, folders):
    shop = cluster.apply(file_set(machines.entries, files=files(page="hi")), namespace)
    cluster.wait_ready(shop, timeout=300)

    assert preview(cluster, shop) == 0

    (folders[1] / "page").unlink()
    (folders[1] / "page").mkdir()
    (folders[1] / "$HOME").write_text("stray")
    assert preview(cluster, shop) == 2  # the removal and the reload
    assert (folders[1] / "page").is_dir() and reloads(machines[1]) == 1
    run_again(cluster, shop)
    cluster.wait_until(lambda: reloads(machines[1]) == 2, timeout=300)
    assert (folders[1] / "page").read_text() == "hi"
    assert not (folders[1] / "$HOME").exists()
    assert reloads(machines[0]) == 1


def test_a_failed_reload_stops_the_rollout_and_is_tried_again(
    cluster, namespace, machines, folders
):
    obstacle = machines[0].home / "filesets/reloads.log"
    obstacle.mkdir(parents=True)
    shop = cluster.apply(file_set(machines.entries, batchSize=1), namespace)
    cluster.wait_for(shop, lambda now: "Reload" in condition(now, "Ready")["message"], timeout=300)
    assert [folder.exists() for folder in folders] == [True, False]

    obstacle.rmdir()
    cluster.wait_ready(shop, timeout=300)
    assert [reloads(machine) for machine in machines] == [1, 1]


@pytest.mark.parametrize("name", ["../up", "/etc/motd", "..", "$HOME", "a\n", "settings.toml"])
def test_a_file_name_is_no_path(operator, cluster, namespace, name):
    with pytest.raises(ApiError, match=r"spec\.files\[0\]\.name"):
        cluster.apply(file_set([], files=files(**{name: ""})), namespace)
