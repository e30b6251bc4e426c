"""Values that no watch declares: a playbook's own, and those that pass through the proxy."""

import base64
import gzip
import json

import pytest
import yaml

from statebook.execution.redaction import MASK, Redactor
from statebook.kube.proxy.protobuf import MAGIC, _field
from tests.execution.projects import open_site, write
from tests.harness.objects import core
from tests.kube.conftest import setting  # noqa: F401
from tests.kube.proxied import admitted

VALUE = "hunter2-Value"
ENCODED = base64.b64encode(VALUE.encode()).decode()
PROTOBUF = "application/vnd.kubernetes.protobuf"
SENT = core("Secret", "s", stringData={"v": VALUE})
READS = [
    ("secrets/s", "application/json"),
    ("secrets/s", "application/yaml"),
    ("secrets/s", PROTOBUF),
    ("secrets", PROTOBUF),
    ("secrets?pretty=true", "application/json"),
    ("secrets?includeObject=Object", "application/json;as=Table;g=meta.k8s.io;v=v1"),
    ("secrets?watch=true", PROTOBUF),
]
WRITES = [
    ("POST", "secrets", "application/json", json.dumps(SENT)),
    ("PUT", "secrets/s", "application/yaml", yaml.safe_dump(SENT)),
    ("PATCH", "secrets/s", "application/apply-patch+yaml", yaml.safe_dump(SENT)),
    ("PATCH", "secrets/s", "application/merge-patch+json", json.dumps({"data": {"v": ENCODED}})),
    (
        "PATCH",
        "secrets/s",
        "application/json-patch+json",
        json.dumps([{"op": "add", "path": "/data/v", "value": ENCODED}]),
    ),
    (
        "POST",
        "secrets",
        PROTOBUF,
        MAGIC + _field(2, _field(2, _field(1, b"v") + _field(2, VALUE.encode()))),
    ),
]


@pytest.fixture
async def noting(setting):  # noqa: F811
    noted = []

    async def note(entries):
        noted.extend(entries)

    async with admitted(setting, on_secrets=note) as run:
        run.noted = noted
        yield run


async def test_a_secret_is_noted_however_it_is_read(noting, cluster, namespace):
    # Large enough for the API server to compress it.
    cluster.create(core("Secret", "s", namespace, stringData={"v": VALUE, "big": "x" * 200_000}))
    paths = [(f"/api/v1/namespaces/{namespace}/{path}", accept) for path, accept in READS]
    for path, accept in [*paths, (f"/api/v1/watch/namespaces/{namespace}/secrets", "*/*")]:
        noting.noted.clear()
        async with noting.http.get(path, headers={"Accept": accept}) as response:
            assert response.status == 200
            await response.content.readany()
            assert ("v", VALUE) in noting.noted, (path, accept)
    noting.noted.clear()
    watch = f"/api/v1/namespaces/{namespace}/secrets?watch=true"
    async with noting.http.ws_connect(watch) as socket:
        await socket.receive()
        assert ("v", VALUE) in noting.noted


async def test_a_secret_is_noted_however_it_is_written_even_if_that_fails(noting):
    for method, path, kind, body in WRITES:
        noting.noted.clear()
        data = gzip.compress(body if isinstance(body, bytes) else body.encode())
        headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
        url = f"/api/v1/namespaces/absent/{path}"
        async with noting.http.request(method, url, data=data, headers=headers) as response:
            assert response.status >= 400
        assert ("v", VALUE) in noting.noted, kind


@pytest.mark.parametrize("executor", ["warm", pytest.param("cold", marks=pytest.mark.long)])
async def test_the_task_that_sets_a_secret_fact_does_not_show_it(executor, tmp_path, programs):
    async with open_site(executor, write(tmp_path, {})) as site:
        result = await site.tasks(
            """
            - set_fact: {statebook_secrets: ["{{ 'Alpha' ~ 111 }}"]}
            - set_fact: {statebook_secrets: ["{{ item }}"]}
              loop: ["{{ 'Bravo' ~ 222 }}", "{{ 'Delta' ~ 333 }}"]
            - set_fact: {statebook_connection: {pin: "{{ 2 * 4321 }}", user: admin}}
            - {set_fact: {statebook_secrets: "{{ 'Gamma' ~ 444 }}"}, no_log: true}
            - copy: {dest: "{{ out }}", content: "{{ 'Alpha' ~ 111 }} {{ 'Gamma' ~ 444 }}"}
            - fail: {msg: "{{ statebook_connection | to_json }} {{ 'Bravo' ~ 222 }}"}
            """,
            vars={"out": str(tmp_path / "out")},
            arguments=("-v",),
            diff=True,
        )
    assert f'{{"pin": {MASK}, "user": "admin"}} {MASK}' in result.failure.message
    shown = repr((site.events, result.failure))
    assert f"+{MASK} {MASK}" in shown
    assert [v for v in ("Alpha111", "Bravo222", "Delta333", "Gamma444") if v in shown] == []
    assert ": 8642" not in shown


def test_ordinary_values_stay_readable():
    redactor = Redactor()
    redactor.public = {"shop_production"}
    ordinary = {"user": "admin", "port": "5432", "host": "10.0.0.7", "engine": "postgres"}
    ordinary |= {"useTokens": "true", "dbname": "shop_production", "replicas": "1"}
    secret = {"password": "letmein", "PIN": "4711", "value": "hunter2", "note": "correcthorse"}
    redactor.add_entries((ordinary | secret).items())
    assert redactor.mask(" ".join(ordinary.values())) == " ".join(ordinary.values())
    assert {redactor.mask(value) for value in secret.values()} == {MASK}


def test_each_of_very_many_values_is_masked_plain_and_in_base64():
    redactor, values = Redactor(), [f"v{n}-{n * 7919:x}-Value" for n in range(1000)]
    redactor.add_entries(("token", value) for value in values)
    for value in values[::50]:
        text = f"{value}, {base64.b64encode(value.encode()).decode()}"
        assert redactor.mask(text) == f"{MASK}, {MASK}"


@pytest.mark.long
def test_an_operator_sdk_role_cannot_print_a_secret_that_it_read(
    new_project, start_operator, cluster, namespace
):
    playbook = """
    - hosts: localhost
      gather_facts: false
      tasks:
        - kubernetes.core.k8s_info:
            kind: Secret
            namespace: "{{ ansible_operator_meta.namespace }}"
          register: found
        - fail: {msg: "got {{ found.resources[0].data.v | b64decode }}"}
    """
    project = new_project({"Reader": {"playbook": "read.yml"}}, files={"read.yml": playbook})
    operator = start_operator(project.watches_file, "--ansible-verbosity", "2")
    cluster.create(SENT, namespace)
    failed = project.subject("Reader", namespace).create().saying("Failure", f"got {MASK}")
    assert not any(form in f"{failed}{operator.output}" for form in (VALUE, ENCODED))
