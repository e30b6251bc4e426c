"""One deep object must not fail every listing of its kind, nor be kept from losing a finalizer."""

from tests.control.conftest import deep_stack  # noqa: F401
from tests.control.neighbours import nested
from tests.webhooks.project import GUARDS, version
from tests.webhooks.test_conversion import as_version, both_ways


def test_a_deep_object_is_converted_whole_and_still_guarded(install, cluster, deep_stack):  # noqa: F811
    versions = [version("v1"), version("v2", storage=False)]
    files = dict.fromkeys(("up.j2", "down.j2"), "spec: {{ spec }}")
    pools = install(
        versions=versions, files=files, guards=GUARDS, conversions=both_ways("v1", "v2")
    )
    with pools.serving():
        pool, spec = pools.wait_guarded(), {"region": "eu", "tree": nested(1500)}
        cluster.patch(pool, {"spec": spec})
        assert "immutable" in pools.refusal(pool, {"spec": {"region": "us"}})
        assert cluster.get(as_version(pool, "v2"))["spec"] == spec
        cluster.delete(pool)
