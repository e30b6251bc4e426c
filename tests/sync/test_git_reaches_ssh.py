"""The git module against a real sshd."""

import json
import subprocess
import sys

import pytest

from statebook.local.binaries import OPENSSH, installed
from statebook.local.sshd import new_key
from statebook.local.sshd_accounts import NAMELESS
from tests.production.replicas import why_not
from tests.sync.plugins import Failure, Refusal, plugin
from tests.sync.project import ROOT
from tests.sync.test_git_source import fetch, values


@pytest.fixture(scope="module")
def sshd(start_sshd):
    return start_sshd(AcceptEnv="GIT_PROTOCOL")


@pytest.fixture
def url(git, sshd):
    git.commit({"a.yaml": "n: 1"})
    return f"ssh://{sshd.user}@{sshd[0].address}:{sshd[0].port}{git.work}"


@pytest.fixture
def secret(sshd):
    return {"identity": sshd.key.private, "known_hosts": sshd.known_hosts}


def test_a_key_opens_it_however_it_was_pasted(git, url, secret):
    git.git("config", "uploadpack.allowFilter", "true")
    pasted = secret.pop("identity").strip().replace("\n", "\r\n")
    assert values(fetch(git, secret | {"ssh-privatekey": pasted}, url=url)) == [1]


def test_a_server_that_filters_but_refuses_single_files_is_read_whole(git, start_sshd):
    git.git("config", "uploadpack.allowFilter", "true")
    git.commit({"a.yaml": "n: 1"})
    old = start_sshd()  # it accepts no GIT_PROTOCOL, so git falls back to its first protocol
    secret = {"identity": old.key.private, "known_hosts": old.known_hosts}
    url = f"ssh://{old.user}@{old[0].address}:{old[0].port}{git.work}"
    assert values(fetch(git, secret, url=url)) == [1]


def test_a_wrong_key_on_either_side_is_named(git, sshd, url, secret):
    private, public = new_key()
    for wrong, complaint in [
        ({"known_hosts": f"[{sshd[0].address}]:{sshd[0].port} {public}"}, "host key differs"),
        ({"known_hosts": f"git.example.com {public}"}, "has no host key for this server"),
        ({"identity": private}, "refused the Secret's identity"),
        ({"identity": public[:20]}, "identity is not a private key"),
    ]:
        with pytest.raises(Failure, match=complaint):
            fetch(git, secret | wrong, url=url)
    for credentials, missing in [(None, "identity"), ({"identity": private}, "known_hosts")]:
        with pytest.raises(Refusal, match=f"{missing} is missing"):
            fetch(git, credentials, url=url)


def test_an_address_may_name_a_user_but_no_password_or_option():
    checked = plugin("module_utils.git_remote").checked_remote
    for url in ("git@example.com:shop/web.git", "ssh://git@example.com:2222/web", "ssh://[::1]/a"):
        assert checked(url) == url
    for url in ("ssh://git:pw@host/a", "ssh://-oX=y/a", "git@-oX=y:a", "-o@host:a", "git@host:-a"):
        with pytest.raises(Refusal, match=r"^url must"):
            checked(url)


def test_a_uid_that_passwd_lacks_can_use_ssh(url, secret, tmp_path):
    if reason := why_not(*NAMELESS, "true"):
        pytest.skip(f"cannot change the uid here: {reason}")
    script = """
import json, sys
from statebook.service.user import named_user
from tests.sync.plugins import plugin
with named_user():
    print(plugin("modules.git_artifacts").fetch(*json.load(sys.stdin)).artifacts[0].content)
"""
    given = json.dumps([{"url": url}, secret, {}, 30])
    (tmp_path / "libnss_wrapper.so").symlink_to(installed(OPENSSH) / "lib/libnss_wrapper.so")
    command = [*NAMELESS, "env", f"LD_LIBRARY_PATH={tmp_path}", sys.executable]
    assert "n: 1" in subprocess.check_output(
        [*command, "-c", script], input=given, text=True, cwd=ROOT
    )
