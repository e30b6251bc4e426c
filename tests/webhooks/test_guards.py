import base64
import json
import ssl

import pytest
import urllib3
from prometheus_client import REGISTRY

from statebook.errors import StatebookError
from statebook.webhooks import admission
from tests.webhooks.project import GUARDS

LOCKED = "spec.pool.size is locked while the Pool is in state Updating"


@pytest.fixture(scope="module")
def pools(install):
    pools = install(guards=GUARDS, conversions=[])
    with pools.serving():
        pools.wait_guarded()
        yield pools


def by_apply(pools, pool, size):
    pools.cluster.apply(pools.manifest({"pool": {"size": size}}, name=pool["metadata"]["name"]))


def by_patch(pools, pool, size):
    pools.cluster.patch(pool, {"spec": {"pool": {"size": size}}})


def by_kubectl_scale(pools, pool, size):
    name = f"pools.{pools.group}/{pool['metadata']['name']}"
    pools.cluster.kubectl("scale", name, "--namespace=default", f"--replicas={size}")


def as_an_autoscaler_does(pools, pool, size):
    path = f"{pools.cluster.path(pool)}/scale"
    scale = pools.cluster.request("GET", path)
    pools.cluster.request("PUT", path, scale | {"spec": {"replicas": size}})


@pytest.mark.parametrize("write", [by_apply, by_patch, by_kubectl_scale, as_an_autoscaler_does])
@pytest.mark.parametrize(("old", "new"), [(2, 3), (2, 0), (0, 1)])
def test_a_locked_field_changes_only_after_the_state_has_moved_on(pools, write, old, new):
    pool = pools.create({"pool": {"size": old}}, "Updating")
    with pytest.raises(StatebookError, match=LOCKED):
        write(pools, pool, new)
    assert pools.move(pool, "Updated")["spec"]["pool"]["size"] == old
    write(pools, pool, new)
    assert pools.cluster.get(pool)["spec"]["pool"]["size"] == new


@pytest.mark.parametrize("size", [0, 1])
def test_an_absent_count_is_locked_too(pools, size):
    pool = pools.create({}, "Updating")
    assert LOCKED in pools.refusal(pool, {"spec": {"replicas": size}}, "scale")
    assert LOCKED in pools.refusal(pool, {"spec": {"pool": {"size": size}}})
    pools.move(pool, "Updated")
    assert not pools.refusal(pool, {"spec": {"replicas": size}}, "scale")


@pytest.mark.parametrize("spec", [{"pool": {"size": None}}, {"pool": None}, None, {"pool": "x"}])
def test_a_locked_field_cannot_be_removed(pools, spec):
    pool = pools.create({"pool": {"size": 2}}, "Updating")
    assert pools.refusal(pool, {"spec": spec})


@pytest.mark.parametrize("size", [0, 2])
def test_other_edits_and_writes_of_the_same_value_pass_in_a_locked_state(pools, size):
    pool = pools.create({"pool": {"size": size}}, "Updating")
    assert not pools.refusal(pool, {"spec": {"pool": {"size": size, "disk": "1Gi"}}})
    assert not pools.refusal(pool, {"spec": {"replicas": size}}, "scale")


def test_nothing_is_locked_before_the_first_run(pools):
    assert not pools.refusal(pools.create({"pool": {"size": 1}}), {"spec": {"pool": {"size": 2}}})


def test_an_immutable_field_cannot_be_changed_set_or_removed(pools):
    pool = pools.create({"region": "eu"}, "Created")
    for region in ("us", None):
        assert "spec.region is immutable" in pools.refusal(pool, {"spec": {"region": region}})
    labelled = {"metadata": {"labels": {"example.com/tier": "gold"}}}
    assert 'metadata.labels["example.com/tier"] is immutable' in pools.refusal(pool, labelled)
    assert not pools.refusal(pool, {"metadata": {"labels": {"team": "a"}}})


def test_decisions_are_counted_by_kind(pools):
    def count(decision):
        labels = {"kind": "Pool", "decision": decision}
        return REGISTRY.get_sample_value("statebook_webhook_decisions_total", labels) or 0

    pool, allowed, denied = pools.create({"region": "eu"}), count("allowed"), count("denied")
    pools.refusal(pool, {"spec": {"region": "us"}})
    pools.refusal(pool, {"spec": {"pool": {"size": 1}}})
    assert (count("allowed"), count("denied")) == (allowed + 1, denied + 1)


def test_a_kind_with_one_version_can_be_registered_for_conversion(pools):
    conversion = pools.cluster.get(pools.crd)["spec"]["conversion"]
    assert conversion["strategy"] == "Webhook"
    assert conversion["webhook"]["clientConfig"]["url"].endswith("/convert")


@pytest.fixture(scope="module")
def post(pools):
    client = pools.configuration()["webhooks"][0]["clientConfig"]
    context = ssl.create_default_context(cadata=base64.b64decode(client["caBundle"]).decode())
    with urllib3.PoolManager(ssl_context=context, retries=False) as http:

        def post(path, body, content_type="application/json"):
            url = client["url"].removesuffix("/validate") + path
            return http.request("POST", url, body=body, headers={"Content-Type": content_type})

        yield post


def review(pools, **changes):
    request = {
        "uid": "1",
        "resource": {"group": pools.group, "resource": "pools"},
        "operation": "UPDATE",
        "namespace": "default",
        "name": "absent",
        "object": {"spec": {"replicas": 1}},
        "oldObject": {},
    }
    kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return json.dumps({**kind, "request": request | changes})


def test_scaling_is_denied_if_the_live_object_cannot_be_read(pools, post):
    response = post("/validate", review(pools, subResource="scale")).json()["response"]
    assert not response["allowed"]
    assert "could not be read" in response["status"]["message"]


@pytest.mark.parametrize("path", ["/validate", "/convert"])
def test_a_malformed_review_gets_400_and_the_server_lives_on(pools, post, path):
    for body in (b"", b"{", b"[]", b"\xff", b'{"request": null}', b"[" * 100_000):
        assert post(path, body).status == 400
    assert post(path, b"{}", "text/plain").status == 415
    assert post("/validate", review(pools)).json()["response"] == {"uid": "1", "allowed": True}


def test_a_review_of_something_else_gets_4xx(pools, post):
    assert post("/validate", review(pools, name="../other")).status == 400
    assert post("/validate", review(pools, object=[])).status == 400
    assert (
        post("/validate", review(pools, resource={"group": "", "resource": "pods"})).status == 404
    )


def test_an_oversized_review_gets_413_and_the_server_lives_on(pools, post):
    body = b" " * (admission.MAX_BYTES + 1)
    assert post("/validate", body).status == 413
    assert post("/validate", iter([body])).status == 413
    large = {"spec": {"text": "x" * 3_000_000}}
    assert post("/validate", review(pools, object=large, oldObject=large)).status == 200
