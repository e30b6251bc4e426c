"""The git module against real git on loopback."""

import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.sync.git_server import GitServer
from tests.sync.loopback import Loopback, Reply
from tests.sync.plugins import Failure, Refusal, plugin

LOGIN = {"username": "robot", "password": "top-secret"}


def fetch(git, credentials=None, timeout=30, **source):
    source = {"url": git.repository} | source
    return plugin("modules.git_artifacts").fetch(source, credentials, {}, timeout)


def values(listing):
    [artifact] = listing.artifacts
    documents = plugin("module_utils.manifest_documents").read_documents(
        artifact.content, keys_as_written=True
    )
    return [document.value["n"] for document in documents]


def test_a_folder_is_its_manifests_at_any_depth_in_any_encoding(git):
    files = {
        "a.yaml": "\ufeffn: 1",
        "b c.YML": "n: 2\r\n".encode("utf-16"),
        "d/\u00e9.json": '{\n\t"n": 3\n}',
        "e.yaml": "%YAML 1.1\n---\nn: 4\n...\n",
        "link.yaml": Path("../common.yaml"),
        ".github/ci.yaml": "n: 0",
        "README.md": "n: 0",
        "LICENSE": Path("../../nowhere"),
    }
    git.commit({f"my app/{name}": content for name, content in files.items()})
    git.commit({"common.yaml": "n: 5", "current": Path("my app")})
    for path in ("my app", "/my app/", "./my app", "current"):
        assert values(fetch(git, path=path)) == [1, 2, 3, 4, 5]
    assert values(fetch(git, path="my app/a.yaml")) == [1]
    assert fetch(git, path="my ap*").artifacts == fetch(git, path="common.yaml/x").artifacts == []


def test_a_ref_is_a_branch_a_tag_or_a_commit(git):
    first = git.commit({"a.yaml": "n: 1"})
    git.git("tag", "--annotate", "--message=One", "v1")
    git.git("branch", "old/main")
    git.commit({"a.yaml": "n: 2"})
    for ref, n in {"": 2, "main": 2, "old/main": 1, "v1": 1, "refs/tags/v1": 1, first: 1}.items():
        assert values(fetch(git, ref=ref)) == [n]
    with pytest.raises(Failure, match='no branch or tag "old"'):
        fetch(git, ref="old")
    downloads, source = git.downloads, {"url": git.repository, "ref": "v1"}
    plugin("modules.git_artifacts").fetch(source, None, {"manifest": "known"}, 30, f"{first}:")
    assert git.downloads == downloads


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("url", "--upload-pack=touch {folder}/ran"),
        ("url", "ext::touch {folder}/ran"),
        ("url", "{repository}"),
        ("url", "file://{repository}"),
        ("url", "git://-oProxyCommand=touch/x"),
        ("url", "http:///{repository}"),
        ("url", "http://robot:top-secret@{host}/shop"),
        ("ref", "--upload-pack=touch"),
        ("ref", "main:refs/heads/other"),
        ("ref", "+main"),
        ("ref", "*"),
        ("path", "../shop"),
        ("path", "a\nHEAD:b"),
    ],
)
def test_a_spec_never_becomes_an_option_a_command_or_a_local_path(git, tmp_path, field, value):
    value = value.format(folder=tmp_path, repository=git.work, host=git.url.partition("//")[2])
    with pytest.raises(Refusal, match=f"^{field} must") as refusal:
        fetch(git, **{field: value})
    assert "top-secret" not in str(refusal.value)
    assert git.requests == list(tmp_path.iterdir()) == []


def test_no_link_leads_out_of_the_repository(git, tmp_path):
    (tmp_path / "private.yaml").write_text("n: 0")
    links = {
        "absolute/a.yaml": tmp_path / "private.yaml",
        "relative/a.yaml": Path("../../private.yaml"),
        "folder": tmp_path,
        "loop/a.yaml": Path("a.yaml"),
        "inner/more": Path("../loop"),
    }
    git.commit(links)
    out = "out of the repository"
    ends = dict.fromkeys(("absolute", "relative", "folder", "folder/private.yaml"), out)
    for path, end in (ends | {"loop": "nowhere", "inner": "to a folder"}).items():
        listing = fetch(git, path=path)
        assert listing.artifacts == []
        assert listing.problems[0].endswith(f"is a link that leads {end}")


def test_a_submodule_holds_no_manifests(git):
    git.commit({"a.yaml": "n: 1"})
    git.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    git.git("commit", "--message=Submodule")
    assert values(fetch(git)) == [1]
    listing = fetch(git, path="vendor")
    assert listing.artifacts == listing.problems == []


def test_too_much_content_is_refused_with_the_limit(git):
    git.commit({"a.yaml": "#" * 2**19, "b.yaml": "#" * (2**19 + 1)})
    assert "1048576 bytes" in fetch(git).problems[0]


def test_only_the_secret_logs_in(git, tmp_path, monkeypatch):
    git.commit({"a.yaml": "n: 1"})
    git.login = "robot:top-secret"
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login robot password top-secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for credentials in (None, LOGIN | {"password": "wrong"}):
        with pytest.raises(Failure, match="refused access"):
            fetch(git, credentials)
    assert values(fetch(git, LOGIN)) == [1]


def test_credentials_follow_no_redirect(git):
    with Loopback() as elsewhere:
        moved = f"{elsewhere.url}/shop/info/refs?service=git-upload-pack"
        git.interfere = lambda _: Reply(302, headers={"Location": moved})
        with pytest.raises(Failure, match="follow no redirect"):
            fetch(git, LOGIN)
    assert elsewhere.requests == []


def test_a_certificate_is_checked_against_the_secrets_authority(tls):
    with GitServer(tls[0]) as git:
        git.commit({"a.yaml": "n: 1"})
        with pytest.raises(Failure, match="certificate"):
            fetch(git)
        assert values(fetch(git, {"ca.crt": tls[1]})) == [1]


def test_a_silent_server_times_out(git):
    git.interfere = lambda _: git.closing.wait() and Reply(503)
    with pytest.raises(Failure, match=r"took longer than 0\.3s"):
        fetch(git, timeout=0.3)


def test_gits_own_protocol_is_spoken_too(git):
    git.commit({"a.yaml": "n: 1"})
    daemon = ["git", "daemon", "--inetd", "--export-all", f"--base-path={git.work.parent}"]

    def serve():
        for _ in ("ls-remote", "fetch"):
            with listener.accept()[0] as connection:
                subprocess.run(daemon, stdin=connection, stdout=connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert values(fetch(git, url=f"git://127.0.0.1:{listener.getsockname()[1]}/shop")) == [1]
