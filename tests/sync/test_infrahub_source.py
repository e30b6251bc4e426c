"""The Infrahub module against the stand-in, and the stand-in against the real client."""

import hashlib

import pytest

from tests.sync.infrahub import Infrahub, rest_error
from tests.sync.loopback import Loopback, Reply
from tests.sync.plugins import Failure, Refusal, plugin

LOGIN = {"username": "robot", "password": "top-secret"}


def fetch(infrahub, credentials=None, checksums=None, timeout=30, **source):
    source = {"infrahubAPIURL": f"{infrahub.url}/", "artefactName": "web"} | source
    return plugin("modules.infrahub_artifacts").fetch(source, credentials, checksums or {}, timeout)


def contents(listing):
    return {artifact.id: artifact.content for artifact in listing.artifacts}


@pytest.fixture
def locked(infrahub):
    infrahub.anonymous, infrahub.api_keys = False, {"key"}
    infrahub.users = {"robot": "top-secret"}
    infrahub.publish("a", "text\n")
    return infrahub


def test_the_real_client_accepts_the_stand_in(locked):
    from infrahub_sdk import Config, InfrahubClientSync
    from infrahub_sdk.exceptions import AuthenticationError, GraphQLError

    def client(**settings):
        return InfrahubClientSync(config=Config(address=locked.url, **settings))

    locked.publish("b", "on a branch\n", branch="team/next")
    query, variables = plugin("module_utils.infrahub_api").QUERY, {"offset": 0, "limit": 5}
    for real in (client(api_token="key"), client(**LOGIN)):
        real.login()
        page = real.execute_graphql(query, variables | {"name": "web"}, branch_name="team/next")
        [edge] = page["CoreArtifact"]["edges"]
        content = real.object_store.get(edge["node"]["storage_id"]["value"])
        assert content == "on a branch\n"
        assert hashlib.md5(content.encode()).hexdigest() == edge["node"]["checksum"]["value"]
    with pytest.raises(GraphQLError, match="nonsense"):
        real.execute_graphql("{ nonsense }")
    with pytest.raises(AuthenticationError):
        client(api_token="wrong").execute_graphql(query)


@pytest.mark.parametrize("credentials", [{"token": "key\n"}, LOGIN])
def test_an_api_key_or_a_login_opens_it(locked, credentials):
    assert contents(fetch(locked, credentials)) == {"a": "text\n"}


@pytest.mark.parametrize(
    ("credentials", "source", "complaint"),
    [
        (None, {}, "listing failed with HTTP 401: Authentication is required"),
        ({"token": "wrong"}, {}, "HTTP 401: Invalid token"),
        (LOGIN | {"password": "wrong"}, {}, "login failed with HTTP 401: Incorrect password"),
        (LOGIN | {"username": "nobody"}, {}, "login failed with HTTP 404"),
        (LOGIN, {"targetBranch": "typo"}, "HTTP 404: Branch: typo not found"),
        (LOGIN, {"targetDate": "soon"}, "HTTP 400: Invalid time format"),
        (LOGIN, {"targetDate": "2001-01-01T00:00:00+02:00"}, "HTTP 422: .*before the branch"),
    ],
)
def test_a_refusal_is_reported_in_the_servers_words(locked, credentials, source, complaint):
    with pytest.raises(Failure, match=complaint):
        fetch(locked, credentials, **source)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (Reply(200, {"data": None, "errors": [{"message": "bad query"}]}), "bad query"),
        (Reply(200, {"data": {"CoreArtifact": None}}), "not from a GraphQL API"),
        (Reply(200, b"<html>Sign in</html>"), "not from a GraphQL API"),
        (Reply(502, b"<html>Bad gateway</html>"), "HTTP 502"),
    ],
)
def test_an_answer_without_a_listing_is_no_empty_listing(infrahub, reply, complaint):
    infrahub.interfere = lambda _: reply
    with pytest.raises(Failure, match=complaint):
        fetch(infrahub)


def test_an_expired_token_is_renewed(locked):
    locked.interfere = lambda _: locked.tokens.clear() if len(locked.requests) == 3 else None
    assert contents(fetch(locked, LOGIN)) == {"a": "text\n"}
    assert [request.path for request in locked.requests].count("/api/auth/login") == 2


def test_a_short_overload_is_waited_out_and_a_long_one_is_passed_on(infrahub):
    infrahub.publish("a", "text")
    busy = [rest_error(429, "busy", {"Retry-After": "1"})]
    infrahub.interfere = lambda _: busy and busy.pop()
    assert contents(fetch(infrahub)) == {"a": "text"}
    busy.append(rest_error(429, "busy", {"Retry-After": "120"}))
    assert fetch(infrahub).retry_after == 120


def test_a_silent_or_absent_server_is_named(servers):
    with Infrahub() as infrahub:
        infrahub.interfere = lambda _: infrahub.closing.wait() and None
        with pytest.raises(Failure, match=r"did not answer within 0\.2s"):
            fetch(infrahub, timeout=0.2)
    with pytest.raises(Failure, match=f"cannot reach {infrahub.url}"):
        fetch(infrahub)


@pytest.mark.parametrize("credentials", [{"token": "key"}, LOGIN])
@pytest.mark.parametrize("path", ["/", "/api/storage/"])
def test_credentials_follow_no_redirect(locked, credentials, path):
    with Loopback() as elsewhere:
        moved = Reply(307, headers={"Location": elsewhere.url})
        locked.interfere = lambda request: request.path.startswith(path) and moved
        try:
            [message] = fetch(locked, credentials).problems
        except Failure as error:
            message = str(error)
    assert "is not followed" in message
    assert elsewhere.requests == []


def test_a_certificate_is_checked_against_the_secrets_authority(tls):
    with Infrahub(tls[0]) as infrahub:
        infrahub.publish("a", "text")
        with pytest.raises(Failure, match="certificate verify failed"):
            fetch(infrahub)
        assert contents(fetch(infrahub, {"ca.crt": tls[1]})) == {"a": "text"}
        with pytest.raises(Refusal, match="not a certificate"):
            fetch(infrahub, {"ca.crt": "nonsense"})


@pytest.mark.parametrize(
    ("date", "sent"),
    [("2d", "172800s"), ("now-1h30m", "5400s"), ("2024-05-01T10:00:00+02:00",) * 2],
)
def test_the_branch_and_date_arrive_as_infrahub_reads_them(infrahub, date, sent):
    name, branch = 'we"b) {', "a/b?c#d"
    infrahub.publish("a", "text", name=name, branch=branch)
    listing = fetch(infrahub, targetDate=date, targetBranch=branch, artefactName=name)
    assert (contents(listing), infrahub.requests[0].query) == ({"a": "text"}, {"at": sent})


def test_now_is_the_same_as_no_date(infrahub):
    infrahub.publish("a", "text")
    assert contents(fetch(infrahub, targetDate="now")) == {"a": "text"}
    assert infrahub.requests[0].query == {}


def test_all_pages_are_read_and_a_shift_between_them_is_noticed(infrahub):
    known = {f"{n:03}": infrahub.publish(f"{n:03}", "text") for n in range(250)}
    listing = fetch(infrahub, checksums=known)
    assert (contents(listing), listing.problems) == (dict.fromkeys(known), [])
    assert (infrahub.listings, infrahub.downloads) == (3, 0)

    def swap(_):
        if infrahub.listings == 5:
            infrahub.withdraw("000")
            infrahub.publish("999", "text")

    infrahub.interfere = swap
    assert fetch(infrahub, checksums=known).problems == [
        "Infrahub's listing changed while it was read"
    ]
    infrahub.interfere = lambda request: b'"offset": 0' not in request.body and Reply(500)
    listing = fetch(infrahub, checksums=known)
    assert len(listing.artifacts) == 100
    assert "HTTP 500" in listing.problems[0]


def test_each_artifact_fares_by_its_own_status_and_content(infrahub):
    infrahub.publish("error", "last good", status="Error")
    infrahub.publish("processing", "half done", status="Processing")
    infrahub.publish("binary", b"\n\xff")
    infrahub.publish("lost", "text")
    infrahub.storage.popitem()
    infrahub.publish("wide", " text\n".encode("utf-16"))
    listing = fetch(infrahub)
    assert contents(listing) == {"error": "last good", "wide": " text\n"}
    assert listing.problems == [
        "Artifact binary: line 2 is not UTF-8 text",
        "Artifact lost: the download failed with HTTP 404: Not found",
        "Artifact processing: it is not ready, with the status Processing",
    ]
