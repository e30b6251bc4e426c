import base64
import contextlib
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from statebook.errors import ConfigError
from statebook.webhooks.keyring import Keyring, Pair
from statebook.webhooks.options import DAY
from tests.harness.ports import reserved_port
from tests.webhooks.project import GUARDS

NOW, YEAR = 1_800_000_000, 360 * DAY
EMPTY = Keyring.from_files({})


def test_a_certificate_is_trusted_long_before_and_after_it_is_presented():
    keyring, presented = EMPTY.renewed("a", NOW, YEAR), set()
    for day in range(0, 1000, 10):
        before, keyring = keyring, keyring.renewed("a", NOW + day * DAY, YEAR)
        assert keyring.current.certificate in before.trusted
        assert before.current.certificate in keyring.trusted
        assert keyring.current.expires > NOW + (day + 60) * DAY
        presented.add(keyring.current)
    assert len(presented) == 9


@pytest.mark.parametrize("days", [179, 181, 359, 1000])
def test_after_a_long_stop_the_certificate_lasts_until_the_next_rotation(days):
    now = NOW + days * DAY
    keyring = EMPTY.renewed("a", NOW, YEAR).renewed("a", now, YEAR)
    assert keyring.current.expires > now + YEAR / 3


def test_replicas_with_different_hosts_agree_on_one_certificate():
    keyring = EMPTY.renewed("a", NOW, YEAR).renewed("0::1", NOW, YEAR)
    assert keyring.current.hosts == {"a", "::1"}
    assert keyring.renewed("a", NOW, YEAR) is keyring.renewed("0::1", NOW, YEAR) is keyring


@pytest.mark.parametrize("name", ["tls.crt", "tls.key", "next.crt", "next.key"])
def test_a_damaged_keyring_is_replaced(name):
    files = EMPTY.renewed("a", NOW, YEAR).files()
    for damage in (b"junk", EMPTY.renewed("a", NOW, YEAR).files()[name]):
        keyring = Keyring.from_files(files | {name: damage}).renewed("a", NOW, YEAR)
        assert keyring.current.hosts == keyring.next.hosts == {"a"}


@pytest.fixture
def pools(install):
    return install(guards=GUARDS)


def presented(port):
    return ssl.get_server_certificate(("127.0.0.1", port)).encode()


def trusted(pools):
    return base64.b64decode(pools.configuration()["webhooks"][0]["clientConfig"]["caBundle"])


def test_replicas_that_start_together_share_a_certificate_and_rotate_without_a_gap(pools, cluster):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as threads:
        ports = [stack.enter_context(reserved_port()) for _ in range(2)]
        shared = {"url": f"https://127.0.0.1:{ports[0]}", "check_interval": 0.2}
        replicas = [pools.serving(bind_address=("127.0.0.1", port), **shared) for port in ports]
        list(threads.map(stack.enter_context, replicas))
        first = presented(ports[0])
        assert presented(ports[1]) == first
        pool, trusted_before = pools.wait_guarded(), trusted(pools)

        # To a replica that wants longer lives, the present certificates are due.
        stack.enter_context(pools.serving(certificate_lifetime=1.7 * YEAR, url=shared["url"]))

        def rotated():
            assert "immutable" in pools.refusal(pool, {"spec": {"region": "us"}})
            return first not in map(presented, ports)

        cluster.wait_until(rotated)
        assert presented(ports[0]) == presented(ports[1])
        assert presented(ports[0]) in trusted_before
        assert first in trusted(pools)
        assert rotated()


def test_a_deleted_secret_is_made_again_and_the_old_certificate_stays_trusted(pools, cluster):
    with (
        reserved_port() as port,
        pools.serving(bind_address=("127.0.0.1", port), check_interval=0.1),
    ):
        first = presented(port)
        cluster.delete(pools.secret())
        cluster.wait_until(lambda: presented(port) != first)
        assert first in trusted(pools)
        pools.wait_guarded()


def mount(folder, pair, key=None):
    (folder / "ca.crt").write_bytes(pair.certificate)
    (folder / "tls.crt").write_bytes(pair.certificate)
    (folder / "tls.key").write_bytes(key or pair.key)


def test_a_mounted_certificate_is_reloaded_once_it_is_whole(pools, cluster, tmp_path, caplog):
    old, new = (Pair.issue({"127.0.0.1"}, time.time(), DAY) for _ in range(2))
    mount(tmp_path, old)
    with reserved_port() as port:
        address = {"url": f"https://127.0.0.1:{port}", "bind_address": ("127.0.0.1", port)}
        with pools.serving(cert_dir=tmp_path, check_interval=0.1, **address):
            (tmp_path / "tls.key").write_bytes(new.key)
            cluster.wait_until(lambda: "keep their present certificate" in caplog.text)
            assert presented(port) == old.certificate
            mount(tmp_path, new)
            cluster.wait_until(lambda: presented(port) == new.certificate)
            assert trusted(pools) == new.certificate + old.certificate
            pools.wait_guarded()
    assert pools.secret() is None


def test_a_wrong_mounted_certificate_is_refused_at_start(pools, tmp_path):
    missing = pytest.raises(ConfigError, match=r"must hold tls\.crt and tls\.key")
    with missing, pools.serving(cert_dir=tmp_path):
        pass
    mount(tmp_path, Pair.issue({"a"}, NOW, DAY), key=b"junk")
    with pytest.raises(ConfigError, match="not a PEM"), pools.serving(cert_dir=tmp_path):
        pass
