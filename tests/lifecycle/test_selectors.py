from statebook.kube.resources import CONFIG_MAPS
from statebook.lifecycle.selectors import parse_selector
from tests.harness.objects import core

LABELS = [{}, {"a": "1"}, {"a": "2", "x.io/b": ""}, {"a": "", "in": "in"}]
SELECTORS = ["", "a", "!a", "a=1", "a==1", "a!=1", "a=", "a in (1,2)", "a notin (1, 2),!x.io/b"]
SELECTORS += ["x.io/b,a in (2)", "in in (in)"]


def test_a_selector_picks_what_the_api_server_picks(cluster, namespace):
    for number, labels in enumerate(LABELS):
        cluster.create(core("ConfigMap", f"c{number}", namespace, {"labels": labels}))
    everything = cluster.request("GET", CONFIG_MAPS.path(namespace))["items"]
    for text in SELECTORS:
        theirs = cluster.request("GET", CONFIG_MAPS.path(namespace), params={"labelSelector": text})
        selects = parse_selector(text)
        ours = [obj for obj in everything if selects(obj["metadata"].get("labels", {}))]
        assert ours == theirs["items"], text
