"""One artifact's trouble holds up no other, and polling leaves nothing behind in Infrahub."""

import pytest

from tests.sync.infrahub import rest_error
from tests.sync.plugins import Failure, plugin
from tests.sync.test_infrahub_source import LOGIN, contents, fetch


def test_an_error_that_outlives_its_cause_is_only_a_warning(infrahub):
    known = {"a": infrahub.publish("a", "text", status="Error")}
    for checksums in ({}, known):
        listing = fetch(infrahub, checksums=checksums)
        assert (contents(listing).keys(), listing.problems) == ({"a"}, [])
        assert "Artifact a has the status Error" in listing.warnings[0]
    infrahub.publish("never", None, status="Error")
    assert fetch(infrahub).problems == ["Artifact never: it is not ready, with the status Error"]


def test_a_poll_ends_the_session_that_it_began(infrahub):
    infrahub.anonymous, infrahub.users = False, {"robot": "top-secret"}
    infrahub.publish("a", "text")
    assert contents(fetch(infrahub, LOGIN)) == {"a": "text"}
    with pytest.raises(Failure, match="typo not found"):
        fetch(infrahub, LOGIN, targetBranch="typo")
    assert (len(infrahub.tokens), infrahub.sessions) == (2, set())

    infrahub.interfere = lambda request: "logout" in request.path and rest_error(500, "down")
    assert fetch(infrahub, LOGIN).problems == []


def test_downloads_that_hang_hold_up_no_other(infrahub, monkeypatch):
    monkeypatch.setattr(plugin("module_utils.sync_downloads"), "GRACE", 1)
    for id in "abc":
        infrahub.publish(id, id)
    hanging = set(infrahub.storage)
    known = {"z": infrahub.publish("z", "z")}

    def hang(request):
        if request.path.split("/")[-1] in hanging:
            infrahub.closing.wait()

    infrahub.interfere = hang
    listing = fetch(infrahub, timeout=30)
    assert contents(listing) == {"z": "z"}
    slow = "its download is slow, and is left to the next poll"
    assert listing.problems == [f"Artifact {id}: {slow}" for id in "abc"]
    # With nothing else to deliver, they get all their time.
    assert "did not answer within 1.5s" in fetch(infrahub, checksums=known, timeout=1.5).problems[0]
