"""A wait's function may trip over what is not there yet, and a timeout still shows how."""

import pytest

from statebook.testing import condition

TRIPS = {
    "TypeError": lambda live: condition(live, "Ready")["reason"] == "Error",
    "AttributeError": lambda live: live.get("status").get("url"),
    "KeyError": lambda live: live["dtaa"],
    "IndexError": lambda live: live["metadata"].get("finalizers", [])[0],
    "StopIteration": lambda live: next(iter(live.get("data", {}))),
    "ValueError": lambda live: int(live.get("data", {}).get("size", "")),
}


@pytest.fixture(scope="module")
def bare(cluster):
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "bare-"}}
    return cluster.request("POST", "/api/v1/namespaces/default/configmaps", obj)


@pytest.mark.parametrize("error", TRIPS)
def test_a_probe_that_trips_counts_as_false_and_the_timeout_names_the_error(cluster, bare, error):
    with pytest.raises(AssertionError, match=f"last raised {error}"):
        cluster.wait_until(lambda: TRIPS[error](bare), timeout=0)


def test_so_does_a_predicate(cluster, bare):
    with pytest.raises(AssertionError, match=r"did not satisfy.*\n.*last raised TypeError.*None"):
        cluster.wait_for(bare, TRIPS["TypeError"], timeout=0)


def test_the_wait_goes_on_until_the_value_is_there(cluster, bare):
    def sized(live):
        cluster.patch(live, {"data": {"size": "3"}})
        return live.get("data").get("size")

    assert cluster.wait_for(bare, sized)["data"] == {"size": "3"}


def test_a_missing_object_or_file_is_not_there_yet(cluster, tmp_path):
    with pytest.raises(AssertionError, match="last raised ApiError"):
        cluster.wait_until(lambda: cluster.request("GET", "/api/v1/namespaces/none"), timeout=0)
    with pytest.raises(AssertionError, match="last raised FileNotFoundError"):
        cluster.wait_until((tmp_path / "none").read_text, timeout=0)


def test_any_other_error_ends_the_wait_at_once(cluster, bare):
    with pytest.raises(NameError):
        cluster.wait_for(bare, lambda live: misspelt)  # noqa: F821
    with pytest.raises(Exception, match="HTTP 4") as raised:
        cluster.wait_until(lambda: cluster.request("POST", "/api/v1/namespaces", {}))
    assert not isinstance(raised.value, AssertionError)
