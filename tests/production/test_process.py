"""What the operator takes from its surroundings: limits, credentials, and a stream for logs."""

import json
import logging
import os
from types import SimpleNamespace

import psutil
import pytest

from statebook.kube.client.api import ApiError, connect
from statebook.service import logs
from statebook.service.limits import default_capacity
from tests.production.installing import write_kubeconfig

GIB = 2**30
V1 = "4:memory:/pod/one\n2:cpu,cpuacct:/pod/one\n"


@pytest.mark.parametrize(
    ("cgroups", "files", "slots"),
    [
        ("", {}, 128),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 128),
        ("0::/\n", {"memory.max": GIB}, 8),
        ("0::/\n", {"memory.max": GIB // 8}, 1),
        ("0::/\n", {"cpu.max": "150000 100000"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000"}, 1),
        ("0::/pod/one\n", {"pod/memory.max": GIB, "pod/one/memory.max": "max"}, 8),
        (V1, {"memory/memory.limit_in_bytes": GIB}, 8),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 128),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": 200000, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 4),
    ],
)
def test_the_cap_follows_the_cgroup_on_a_big_node(tmp_path, monkeypatch, cgroups, files, slots):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GIB))
    tree = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": cgroups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert default_capacity(tmp_path).busy == slots


async def test_a_refused_token_is_read_again_and_a_broken_file_is_ridden_out(
    cluster, control_plane, tmp_path, caplog
):
    path = write_kubeconfig(cluster, tmp_path / "kubeconfig", "expired")
    async with connect(path) as api:
        path.write_text("{half written")
        with pytest.raises(ApiError, match="Unauthorized"):
            await api.request("GET", "/api")
        assert "Keeping the credentials in use" in caplog.text
        path.write_text(control_plane.kubeconfig.read_text())
        assert (await api.request("GET", "/api"))["versions"] == ["v1"]


async def test_credentials_for_another_cluster_are_not_taken_up(
    cluster, control_plane, tmp_path, caplog
):
    path = write_kubeconfig(cluster, tmp_path / "kubeconfig", "expired")
    async with connect(path) as api:
        # This cluster would accept them, which shows whether they are sent.
        path.write_text(control_plane.kubeconfig.read_text().replace("127.0.0.1", "localhost"))
        with pytest.raises(ApiError, match="Unauthorized"):
            await api.request("GET", "/api")
    assert "the kubeconfig now names https://localhost:" in caplog.text


def test_text_from_an_object_cannot_pass_for_another_log_line():
    about = {"kind": "App", "object": "ns/one", "state": "Initial", "run": "ab12"}
    record = logging.makeLogRecord({"msg": "one\nERROR two\rthree", "about": about})
    record.levelname = "INFO"
    lines = logs._Text().format(record).splitlines()
    assert [line.partition(" INFO    [App ns/one Initial ab12] ")[2] for line in lines] == [
        "one",
        "ERROR two",
        "three",
    ]
    [line] = logs._Json().format(record).splitlines()
    assert json.loads(line).items() >= (about | {"message": record.msg}).items()
