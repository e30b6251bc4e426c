"""Private certificate authorities and proxies, as people set them up."""

import os
import ssl
import subprocess

import pytest

from tests.sync.infrahub import Infrahub
from tests.sync.loopback import Loopback, Reply
from tests.sync.plugins import Failure
from tests.sync.test_git_source import fetch as fetch_git
from tests.sync.test_git_source import values
from tests.sync.test_infrahub_source import contents, fetch


@pytest.fixture
def proxy(servers, monkeypatch):
    """It refuses every request."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Loopback() as server:
        server.interfere = lambda _: Reply(502)
        yield server


def test_an_authority_from_plain_openssl_is_trusted(servers, tmp_path, monkeypatch):
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for options in (
        "-subj /CN=ca -keyout ca.key -out ca.crt",
        "-subj /CN=web -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    serving, default = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context
    serving.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")

    def as_since_python_3_13(**options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_since_python_3_13)
    with Infrahub(serving) as infrahub:
        infrahub.publish("a", "text")
        listing = fetch(infrahub, {"ca.crt": (tmp_path / "ca.crt").read_text()})
    assert contents(listing) == {"a": "text"}


def test_no_proxy_may_name_a_network(infrahub, git, proxy, monkeypatch):
    infrahub.publish("a", "text")
    git.commit({"a.yaml": "n: 1"})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("NO_PROXY", ".example.com, fd00::/8,not/a/network, 127.0.0.0/8")
    assert (contents(fetch(infrahub)), values(fetch_git(git))) == ({"a": "text"}, [1])
    assert proxy.requests == []
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8")
    with pytest.raises(Failure, match="502"):
        fetch(infrahub)
    with pytest.raises(Failure, match="502"):
        fetch_git(git)


def test_a_proxy_needs_no_scheme(tls, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("http://", "robot:secret@"))
    with Infrahub(tls[0]) as infrahub, pytest.raises(Failure, match="502"):
        fetch(infrahub)
    [request] = proxy.requests
    assert request.method == "CONNECT"
    assert request.headers["Proxy-Authorization"] == "Basic cm9ib3Q6c2VjcmV0"


@pytest.mark.parametrize("form", ["socks5://robot:secret@{}", "http://robot:secret@{}port"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(
    infrahub, proxy, monkeypatch, form
):
    monkeypatch.setenv("HTTP_PROXY", form.format(proxy.url.removeprefix("http://")))
    with pytest.raises(Failure, match="HTTP_PROXY must be") as failure:
        fetch(infrahub)
    assert "secret" not in str(failure.value)
