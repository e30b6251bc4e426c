"""A cache and its users, from a slow start to their deletion."""

import pytest

from statebook.testing import condition, state

pytestmark = pytest.mark.usefixtures("operator")
PATIENCE = 300


def saying(text):
    return lambda obj: text in condition(obj, "Ready")["message"]


def test_a_user_waits_for_its_cache_follows_it_and_goes_first(cluster, namespace, site, operator):
    (site.programs / "slow").touch()
    cache, user = cluster.apply([site.cache(), site.user("default")], namespace)
    cluster.wait_for(cache, saying("does not answer yet"), PATIENCE)
    cluster.wait_for(user, saying('Waiting for the Cache "main"'))
    assert not cluster.connection(user)

    (site.programs / "slow").unlink()
    cluster.wait_ready(user, PATIENCE)
    login = cluster.connection(user)
    assert site.ask(login, "SET", "basket", "3") == "OK"
    assert "NOPERM" in site.ask(login, "FLUSHALL")

    port = site.cache()["spec"]["port"]
    cache = cluster.patch(cache, {"spec": {"port": port}})
    cluster.patch(user, {"spec": {"readOnly": True}})
    moved = login | {"port": str(port)}
    cluster.wait_until(lambda: cluster.connection(user) == moved, PATIENCE)
    cluster.wait_ready(user, PATIENCE)
    assert site.ask(moved, "GET", "basket") == "3"
    assert "NOPERM" in site.ask(moved, "SET", "basket", "4")

    cluster.delete(cache)
    cluster.wait_for(cache, saying(f"CacheUser {namespace}/default"), PATIENCE)
    assert site.as_admin(cache, "ACL", "USERS").split() == ["default", "user-default"]
    cluster.delete(user)
    cluster.wait_gone(cache, PATIENCE)
    assert "refused" in site.as_admin(cache, "PING")
    assert not (site.folders / cache["metadata"]["uid"]).exists()
    assert login["password"] not in operator.output


def test_a_running_server_is_imported_and_started_again_if_it_dies(cluster, namespace, site):
    cache = site.cache(maxMemoryMiB=16)
    site.start_by_hand("old", cache["spec"]["port"])
    cache["metadata"]["annotations"] = {"statebook.dev/external-id": "../old"}
    cache = cluster.apply(cache, namespace)
    cluster.wait_for(cache, saying("must name a folder"), PATIENCE)
    site.as_admin(cache, "SET", "kept", "yes")

    cluster.patch(cache, {"metadata": {"annotations": {"statebook.dev/external-id": "old"}}})
    assert state(cluster.wait_ready(cache, PATIENCE)) == "Imported"
    assert site.as_admin(cache, "GET", "kept") == "yes"
    assert site.as_admin(cache, "CONFIG", "GET", "maxmemory").split()[1] == str(16 << 20)

    site.as_admin(cache, "SHUTDOWN", "SAVE")
    cluster.patch(cache, {"metadata": {"annotations": {"statebook.dev/reconcile-at": "now"}}})
    cluster.wait_until(lambda: site.as_admin(cache, "GET", "kept") == "yes", PATIENCE)
