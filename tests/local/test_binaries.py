"""Where programs come from, and what is said when they cannot be had."""

import socket
import sys

import pytest

from statebook.errors import StatebookError
from statebook.local import binaries


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    return tmp_path / "cache/statebook"


def test_assets_are_used_and_the_cache_gives_only_what_they_lack(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    for name in binaries.KUBERNETES_PROGRAMS:
        (tmp_path / name).touch(mode=0o755)
    assert {path.parent for path in binaries.kubernetes_programs().values()} == {tmp_path}
    assert not cache.exists()

    (tmp_path / "kube-controller-manager").unlink()
    binaries.KUBERNETES.prefix.mkdir(parents=True)
    programs = binaries.kubernetes_programs()
    assert programs["etcd"] == tmp_path / "etcd"
    assert programs["kube-controller-manager"].is_relative_to(cache)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(StatebookError, match=r"`local`.*py-rattler.*KUBEBUILDER_ASSETS"):
        binaries.kubernetes_programs()


def test_a_failed_download_is_explained_and_leaves_nothing_half_installed(
    monkeypatch, cache, programs
):
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead_proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(StatebookError, match=r"(?s)cannot download PostgreSQL.*network"):
            binaries.installed(binaries.POSTGRES)
    assert [path for path in cache.iterdir() if path.is_dir()] == []


def test_a_cache_that_cannot_be_made_is_explained(cache):
    cache.parent.write_text("a file, not a folder")
    with pytest.raises(StatebookError, match="XDG_CACHE_HOME"):
        binaries.installed(binaries.POSTGRES)
