"""Real kubectl and Statebook read the same kubeconfigs, and must agree on where and who they are.

One API server stands for two clusters, under the names 127.0.0.1 and localhost.
"""

import asyncio
import base64
import json
import os
import re
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml

from statebook.errors import StatebookError
from statebook.kube.client.api import connect
from statebook.kube.client.http_proxy import proxy_for
from statebook.local.credentials import Credentials
from tests.faults.relay import Relay
from tests.harness.objects import core
from tests.harness.ports import reserved_port
from tests.kube.accounts import V1, admin, authority, kubeconfig, new_certificate, new_token, who

# $NAME stands for a value that is known only once the cluster runs.
HERE = {"server": "https://127.0.0.1:$PORT", "certificate-authority-data": "$CA"}
THERE = HERE | {"server": "https://localhost:$PORT"}
FAR = HERE | {"server": "https://LOCALHOST:$PORT"}  # Go does not take this for loopback
ADMIN, ANN, BOB = ({"token": f"${name}"} for name in ("ADMIN", "ANN", "BOB"))
DEV = kubeconfig(HERE, ANN, "dev", namespace="dev")
PROD = kubeconfig(THERE, BOB, "prod", namespace="prod")
CERTIFICATE = {"client-certificate": "cert.pem", "client-key": "key.pem"}
CERTIFICATE_DATA = {"client-certificate-data": "$CERT", "client-key-data": "$KEY"}

PLUGIN = """#!/bin/sh
case "$KUBERNETES_EXEC_INFO" in *"$EXPECTS"*) ;; *) echo unexpected >&2; exit 3;; esac
printf '{"kind": "ExecCredential", "apiVersion": "%s", "status": %s}' "$VERSION" "$1"
"""


def form(*configs, files=None, **env):
    """KUBECONFIG lists them, each in a folder of its own. None is a missing file."""
    return SimpleNamespace(configs=configs, files=files or {}, env=env)


def user(settings, **rest):
    return form(kubeconfig(HERE, settings), **rest)


def cluster_with(settings, **rest):
    return form(kubeconfig(settings, ANN), **rest)


def only(config, *keys):
    return {key: config[key] for key in keys}


def plugin(status=ANN, version=V1, expects="", answers=None, **settings):
    env = {"VERSION": answers or version, "EXPECTS": expects}
    given = {
        "apiVersion": version,
        "command": "./plugin",
        "args": [json.dumps(status)],
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "interactiveMode": "Never",
    }
    return {"exec": given | settings}


EXTENSION = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}
AGREED = {
    "one file": form(DEV),
    "the first current-context wins": form(DEV, PROD),
    "a later current-context fills in": form(DEV | {"current-context": ""}, PROD),
    "a context from a later file": form({"current-context": "prod"}, DEV, PROD),
    "the first entry of a name wins whole": form(
        kubeconfig(HERE, ADMIN), kubeconfig(THERE, BOB | {"as": "x"}, namespace="later")
    ),
    "each section in its own file": form(*(only(DEV, key) for key in DEV)),
    "empty and missing files": form(None, "", "# nothing\n", DEV, "", None),
    "empty and repeated list entries": form(DEV, PROD, KUBECONFIG=":1/config::0/config:1/config:"),
    "null sections": form({"clusters": None, "users": [], "contexts": None}, DEV),
    "the home folder": form(files={".kube/config": yaml.dump(PROD)}),
    "JSON with tabs": form(json.dumps(DEV, indent="\t")),
    "saved on Windows": form("\ufeff" + yaml.dump(DEV).replace("\n", "\r\n")),
    "only the first document": form(yaml.dump_all([DEV, PROD])),
    "a key that appears twice": form(
        yaml.dump(DEV).replace("namespace: dev", "namespace: old\n    namespace: dev")
    ),
    "a tilde is no home folder beside a file that exists": form(
        DEV, files={"mine": yaml.dump(PROD)}, KUBECONFIG="~/mine:0/config"
    ),
    "unknown keys": form(kubeconfig(HERE | {"a": 1}, ANN | {"As": "x"}) | {"preferences": {}}),
    "an unused entry that is broken": form(DEV, kubeconfig({}, {"tokenFile": "nowhere"})),
    "paths beside the file of the entry": form(
        only(DEV, "current-context", "contexts"),
        kubeconfig(
            {"server": HERE["server"], "certificate-authority": "../1/in/ca.pem"},
            {"tokenFile": "token"},
            "dev",
        ),
        files={"0/token": "$ANN", "1/token": "$BOB\n", "1/in/ca.pem": "# é\n$CA_PEM"},
    ),
    "a slash after the server": cluster_with(HERE | {"server": "https://127.0.0.1:$PORT/"}),
    "insecure": cluster_with({"server": HERE["server"], "insecure-skip-tls-verify": True}),
    "tls-server-name": cluster_with(HERE | {"tls-server-name": "localhost"}),
    "tokenFile beats a stale token": user(
        {"token": "stale", "tokenFile": "token"}, files={"0/token": "$BOB"}
    ),
    "token stands in for a missing tokenFile": user(ANN | {"tokenFile": "nowhere"}),
    "certificate files": user(CERTIFICATE),
    "certificate data beside a token": user(CERTIFICATE_DATA | ANN),
    "a password": user({"username": "a", "password": "b"} | CERTIFICATE),
    "oidc": user(
        {
            "auth-provider": {
                "name": "oidc",
                "config": {"id-token": "$BOB", "client-id": "a", "idp-issuer-url": "$CLOSED"},
            }
        }
    ),
    "as": user(ADMIN | {"as": "zoë"}),
    "as with all its parts": user(
        ADMIN
        | {"as": "carol", "as-groups": ["a", "b,c"], "as-uid": "7"}
        | {"as-user-extra": {"example.com/scope": ["x", "z"]}}
    ),
    "exec": user(plugin()),
    "exec in v1beta1": user(plugin(version=f"{V1}beta1", interactiveMode=None)),
    "exec as EKS writes it": form(
        kubeconfig(
            HERE | {"extensions": None},
            plugin(
                ANN | {"expirationTimestamp": "2999-01-01T00:00:00.123456789Z"},
                version=f"{V1}beta1",
                interactiveMode="IfAvailable",
                provideClusterInfo=False,
            ),
            "arn:aws:eks:eu-west-1:012345678901:cluster/shop",
        )
    ),
    "exec on PATH": user(plugin(command="plugin"), PATH="$FOLDER/0"),
    "exec with as": user(plugin(ADMIN) | {"as": "carol"}),
    "exec gives a certificate": user(
        plugin({"clientCertificateData": "$CERT_JSON", "clientKeyData": "$KEY_JSON"})
    ),
    "exec is told of the cluster": form(
        kubeconfig(
            HERE | {"extensions": [EXTENSION]}, plugin(expects='"shop"', provideClusterInfo=True)
        )
    ),
    "a token beats exec": user(plugin() | BOB),
    "a certificate beats exec": user(plugin(command="./nowhere") | CERTIFICATE),
    "proxy-url has no exceptions": cluster_with(
        HERE | {"proxy-url": "http://$PROXY"}, NO_PROXY="*"
    ),
    "proxy-url beats HTTPS_PROXY": cluster_with(
        FAR | {"proxy-url": "http://a:p%40ss@$PROXY", "tls-server-name": "127.0.0.1"},
        HTTPS_PROXY="$CLOSED",
    ),
    "HTTPS_PROXY": cluster_with(FAR, HTTPS_PROXY="http://$PROXY", https_proxy="$CLOSED"),
    "https_proxy without a scheme": cluster_with(FAR, https_proxy="a:b@$PROXY"),
    "HTTP_PROXY is not for https": cluster_with(FAR, HTTP_PROXY="$PROXY", ALL_PROXY="$PROXY"),
    "no proxy for loopback": cluster_with(HERE, HTTPS_PROXY="$PROXY"),
    "no proxy for localhost": cluster_with(THERE, HTTPS_PROXY="$PROXY"),
    **{
        f"NO_PROXY={exempt}": cluster_with(FAR, HTTPS_PROXY="$PROXY", NO_PROXY=exempt)
        for exempt in ("*", "a, Localhost", "localhost:$PORT", "localhost:1", ".localhost", "host")
    },
}
BOTH_REFUSE = {
    "no such file": form(None),
    "no current-context": form(DEV | {"current-context": ""}),
    'no context "deb"; did you mean "dev"': form(DEV | {"current-context": "deb"}),
    'no cluster "dev"': form(DEV | {"clusters": []}),
    'no user "dev"': form(DEV | {"users": []}),
    r"1/config:\d": form(DEV, "a: ["),
    "1/config: the file: it must be a mapping": form(DEV, "text"),
    "kind": form(DEV | {"kind": "Pod"}),
    "namespace: .*string": form(kubeconfig(HERE, ANN, namespace=1)),
    'two users are called "dev"': form(DEV | {"users": DEV["users"] * 2}),
    "server must start with https://": cluster_with(HERE | {"server": "127.0.0.1:$PORT"}),
    "certificate verify failed": cluster_with(HERE | {"certificate-authority-data": "$OTHER_CA"}),
    "not valid for 'a.example.com'": cluster_with(HERE | {"tls-server-name": "a.example.com"}),
    "not valid for 'b.example.com'": cluster_with(
        HERE | {"tls-server-name": "b.example.com", "proxy-url": "http://$PROXY"}
    ),
    "insecure-skip-tls-verify cannot": cluster_with(HERE | {"insecure-skip-tls-verify": True}),
    "certificate-authority cannot": cluster_with(HERE | {"certificate-authority": "cert.pem"}),
    "not base64": cluster_with(HERE | {"certificate-authority-data": "a!"}),
    "proxy-url must start": cluster_with(HERE | {"proxy-url": "ftp://$PROXY"}),
    "407": cluster_with(HERE | {"proxy-url": "http://refused:hunter2@$PROXY"}),
    "has no token": user({}),
    "tokenFile .*nowhere cannot be read": user({"tokenFile": "nowhere"}),
    "tokenFile .* is empty": user({"tokenFile": "token"}, files={"0/token": "\n"}),
    "token: .*string": user({"token": ["hunter2"]}),
    "password cannot go with a token": user(ANN | {"username": "a", "password": "hunter2"}),
    "no pair": user({"client-certificate": "cert.pem"}),
    "need a user's name": user(ADMIN | {"as-groups": ["a"]}),
    "cannot impersonate": user(ANN | {"as": "carol"}),
    'auth-provider "azure"': user({"auth-provider": {"name": "azure"}}),
    "no terminal": user(plugin(interactiveMode="Always")),
    "needs the apiVersion": user(plugin(version=f"{V1}alpha9")),
    "must answer with the apiVersion": user(plugin(answers=f"{V1}beta1")),
    "status 3: unexpected": user(plugin(expects='"server"')),
    "cannot be started.*Ask Ann": user(plugin(command="./nowhere", installHint="Ask Ann")),
    "must print a token": user(plugin({})),
    "no valid ExecCredential": user(plugin("hunter2")),
}
UNSUPPORTED = {
    "proxy-url .*SOCKS": cluster_with(HERE | {"proxy-url": "socks5://a:hunter2@$PROXY"}),
    "HTTPS_PROXY .*SOCKS": cluster_with(FAR, HTTPS_PROXY="socks5://$PROXY"),
    "appears twice": form("".join(yaml.dump(each | {"kind": "Config"}) for each in (DEV, PROD))),
}
# Python's Kubernetes client reads these, and each has only one meaning.
ONLY_KUBECTL_REFUSES = {
    "a tilde that no shell expanded": form(files={"mine": yaml.dump(DEV)}, KUBECONFIG="~/mine"),
    "exec in v1 without interactiveMode": user(plugin(interactiveMode=None)),
    "exec in v1alpha1": user(plugin(version=f"{V1}alpha1", interactiveMode=None)),
    "gcp": user({"auth-provider": {"name": "gcp", "config": {"access-token": "$ANN"}}}),
    "folded base64": cluster_with(HERE | {"certificate-authority-data": " $CA "}),
}


@pytest.fixture(scope="module")
def known(cluster, control_plane, tmp_path_factory):
    home = cluster.create(core("Namespace", "kubeconfigs"))["metadata"]["name"]
    certificate, key = new_certificate(control_plane, "dora")
    other = Credentials.create(tmp_path_factory.mktemp("other")).certificate.read_text()
    pems = {"CA": authority(control_plane), "OTHER_CA": other, "CERT": certificate, "KEY": key}
    with reserved_port() as closed:
        yield {
            "PORT": control_plane.url.rpartition(":")[2],
            "CLOSED": f"http://127.0.0.1:{closed}",
            "CACHE": str(tmp_path_factory.mktemp("cache")),
            "ADMIN": admin(control_plane)[1]["token"],
            **{name.upper(): new_token(cluster, home, name) for name in ("ann", "bob")},
            **{name: base64.b64encode(pem.encode()).decode() for name, pem in pems.items()},
            **{f"{name}_PEM": pem for name, pem in pems.items()},
            **{f"{name}_JSON": pem.replace("\n", "\\n") for name, pem in pems.items()},
        }


@pytest.fixture
async def tunnels(known):
    """An HTTP proxy that leads only to the API server, and notes who logged in to it."""
    logins, writers = set(), []

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        login = re.search(r"(?i)proxy-authorization: Basic (\S+)", head)
        logins.add(login := base64.b64decode(login[1]).decode() if login else "")
        writers.append(writer)
        if login.startswith("refused"):
            return writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(known["PORT"]))
        writers.append(far_writer)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield SimpleNamespace(address=address, logins=logins)
        for writer in writers:
            writer.close()


@pytest.fixture
def arrange(known, tunnels, tmp_path, monkeypatch):
    """Writes a form's files, and sets its environment for both readers."""
    values = known | {"PROXY": tunnels.address, "FOLDER": str(tmp_path)}

    def filled(text):
        return re.sub(r"\$([A-Z_]+)", lambda name: values.get(name[1], name[0]), text)

    def arrange(form):
        files = {"0/plugin": PLUGIN, "0/cert.pem": "$CERT_PEM", "0/key.pem": "$KEY_PEM"}
        for n, config in enumerate(form.configs):
            if config is not None:
                text = config if isinstance(config, str) else yaml.dump(config, width=9999)
                files[f"{n}/config"] = text
        for name, text in (files | form.files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(filled(text))
        (tmp_path / "0/plugin").chmod(0o755)
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith("KUBE"):
                monkeypatch.delenv(name)
        listed = ":".join(f"{n}/config" for n in range(len(form.configs)))
        # Without a cluster, kubectl would try localhost:8080, which is not ours.
        env = {"KUBECONFIG": listed, "HOME": "$FOLDER", "KUBERNETES_MASTER": "$CLOSED"}
        for name, value in (env | {"KUBECACHEDIR": "$CACHE"} | form.env).items():
            monkeypatch.setenv(name, filled(value))
        monkeypatch.chdir(tmp_path)

    return arrange


async def kubectl(control_plane, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(control_plane.kubectl_path, *args, **pipes)
    output, log = await process.communicate(b"")
    return process.returncode, output, log.decode()


async def statebook():
    async with connect() as api:
        return api.credentials.server, await who(api), api.credentials.namespace


@pytest.mark.parametrize("name", AGREED)
async def test_both_find_the_same_server_user_namespace_and_proxy(
    name, arrange, control_plane, tunnels
):
    arrange(AGREED[name])
    (status, review, complaint), (_, _, log) = await asyncio.gather(
        kubectl(control_plane, "auth", "whoami", "-ojson"),
        kubectl(control_plane, "get", "pods", "-v6"),
    )
    assert status == 0, complaint
    server, namespace = re.search(r'url="(\S+)/api/v1/namespaces/([^/]+)/pods', log).groups()
    expected = server, json.loads(review)["status"]["userInfo"], namespace
    logins = tunnels.logins.copy()
    tunnels.logins.clear()
    assert (await statebook(), tunnels.logins) == (expected, logins)


@pytest.mark.parametrize("cause", BOTH_REFUSE | UNSUPPORTED)
async def test_a_refusal_names_its_cause_and_no_secret(cause, arrange, control_plane):
    arrange((BOTH_REFUSE | UNSUPPORTED)[cause])
    if cause in BOTH_REFUSE:
        assert (await kubectl(control_plane, "get", "--raw", "/api"))[0] != 0
    with pytest.raises(StatebookError, match=cause) as refusal:
        await statebook()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("name", ONLY_KUBECTL_REFUSES)
async def test_what_the_python_client_reads_works_too(name, arrange, control_plane):
    arrange(ONLY_KUBECTL_REFUSES[name])
    assert (await kubectl(control_plane, "get", "--raw", "/api"))[0] != 0
    assert (await statebook())[1]["username"].endswith(":ann")


async def test_a_uid_without_a_home_folder_can_name_its_kubeconfig(arrange, monkeypatch):
    arrange(form(DEV))
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert (await statebook())[1]["username"].endswith(":ann")


async def test_plain_http_needs_no_entry_for_its_user(arrange, control_plane, tmp_path):
    """As for `kubectl proxy`, which logs in by itself."""
    arrange(form(KUBECONFIG="relayed"))
    with Relay(control_plane, tmp_path / "relayed") as relay:
        config = yaml.safe_load(relay.kubeconfig.read_text())
        relay.kubeconfig.write_text(yaml.dump(config | {"users": []}))
        assert (await kubectl(control_plane, "get", "--raw", "/version"))[0] == 0
        async with connect() as api:
            assert "gitVersion" in await api.request("GET", "/version")


@pytest.mark.parametrize(
    ("server", "exempt", "not_exempt"),
    [
        ("api.example.com", "example.com .example.com *.example.com", "ample.com .api.example.com"),
        ("example.com:6443", "example.com:6443 EXAMPLE.com", "example.com:443 *.example.com"),
        ("10.96.0.1", "10.96.0.0/12 10.96.0.1 10.96.0.1:443", "10.0.0.0/16 .0.1 10.96.0.1:80"),
        ("[fd00::1]:443", "fd00::/8 fd00:0::1 [fd00::1]:443", "fd00::2 10.0.0.0/8"),
    ],
)
def test_no_proxy_takes_domains_ports_and_ranges(server, exempt, not_exempt):
    """Nothing is sent, as a test has no such hosts."""
    for entry in (exempt + " " + not_exempt).split():
        proxy = proxy_for(f"https://{server}", "", {"HTTPS_PROXY": "p", "no_proxy": entry})
        assert proxy == (None if entry in exempt.split() else "http://p"), entry


async def test_a_token_goes_over_plain_http_only_to_loopback(arrange, control_plane, tmp_path):
    arrange(form(KUBECONFIG="relayed"))
    with Relay(control_plane, tmp_path / "relayed") as relay:
        assert (await statebook())[1]["username"] == "admin"
        relay.kubeconfig.write_text(relay.kubeconfig.read_text().replace("127.0.0.1", "LOCALHOST"))
        with pytest.raises(StatebookError, match="system:anonymous"):
            await statebook()
