"""The bundled operators do their work with only the rights of the generated service account."""

import shutil
from pathlib import Path

import pytest
import yaml

from statebook.testing import ApiError, state
from tests.harness.objects import annotate
from tests.harness.ports import reserved_port
from tests.production.installing import (
    arguments,
    manifests,
    of_kind,
    restricted_namespace,
    token,
    wait_available,
    write_kubeconfig,
)
from tests.sync.git_server import GitServer
from tests.sync.infrahub import Infrahub
from tests.sync.project import config_map, manifest, resource

ROOT = Path(__file__).parents[2]
NO_CONVERSION = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}


@pytest.fixture
def install(cluster, namespace, start_operator, tmp_path):
    """Only the named kinds, so that the wide rights of one cannot make up for another's."""
    objects, operators = [], []

    def drop_webhooks():
        """The CRDs are shared with other tests, whose operators register other addresses."""
        for crd in of_kind(objects, "CustomResourceDefinition"):
            if "conversion" in crd["spec"] and cluster.get(crd):
                cluster.patch(crd, NO_CONVERSION)
        for configuration in cluster.list("ValidatingWebhookConfiguration"):
            if any(hook["name"].endswith(".statebook.dev") for hook in configuration["webhooks"]):
                cluster.delete(configuration)

    def install(*kinds):
        for part in ("crds", "playbooks", "roles"):
            shutil.copytree(ROOT / part, tmp_path / part)
        watches = yaml.safe_load((ROOT / "watches.yaml").read_text())
        watches_file = tmp_path / "watches.yaml"
        watches_file.write_text(yaml.safe_dump([w for w in watches if w["kind"] in kinds]))
        home = restricted_namespace(cluster, f"{namespace}-op")
        printed = manifests(watches_file, "--namespace", home, "--watch-namespace", namespace)
        crds = of_kind(printed, "CustomResourceDefinition")
        unwatched = [crd for crd in crds if crd["spec"]["names"]["kind"] not in kinds]
        objects.extend(obj for obj in printed if obj not in unwatched)
        drop_webhooks()
        cluster.apply(objects)
        drop_webhooks()  # nothing routes a Service here, so the operator registers its port
        wait_available(cluster, objects)
        kubeconfig = write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), home)
        flags = [f"--webhook-url=https://127.0.0.1:{port}", f"--webhook-bind-address=:{port}"]
        flags += arguments(objects)
        operators.append(start_operator(watches_file, *flags, kubeconfig=kubeconfig))
        return operators[0]

    with reserved_port() as port:
        yield install
    for operator in operators:
        operator.stop()
    drop_webhooks()


def sample(cluster, name, namespace):
    return cluster.apply(ROOT / f"samples/{name}.yaml", namespace)


def test_the_database_and_the_scaler(install, cluster, namespace, postgres):
    operator = install("Database", "StackableScaler")
    cluster.apply(postgres.secret(), namespace)
    secret, database = yaml.safe_load_all((ROOT / "samples/database.yaml").read_text())
    database["spec"]["name"] = namespace
    _, database = cluster.apply([secret, database], namespace)
    workload, scaler = sample(cluster, "stackablescaler", namespace)
    limit = ("SELECT datconnlimit FROM pg_database WHERE datname = %s", namespace)

    cluster.wait_ready(database)
    cluster.wait_ready(cluster.patch(database, {"spec": {"connectionLimit": 3}}))
    assert postgres.query(*limit) == [(3,)]
    cluster.delete(database)
    cluster.wait_gone(database)
    assert postgres.query(*limit) == []

    cluster.wait_for(scaler, lambda live: state(live) == "Idle" and live["status"]["replicas"] == 3)
    assert cluster.get(workload)["spec"]["replicas"] == 3
    pod = cluster.list("Pod", namespace)[0]
    annotate(cluster, pod, "pod-ready", "false")
    cluster.wait_for(workload, lambda live: live["status"]["readyReplicas"] == 2)
    cluster.patch(scaler, {"spec": {"replicas": 2}}, "scale")
    cluster.wait_for(scaler, lambda live: state(live) in ("PreScaling", "Scaling"))
    with pytest.raises(ApiError, match="is locked"):
        cluster.patch(scaler, {"spec": {"replicas": 5}}, "scale")
    annotate(cluster, pod, "pod-ready", "true")
    cluster.wait_ready(scaler)
    assert cluster.get(workload)["spec"]["replicas"] == 2
    cluster.delete(scaler)
    assert "forbidden" not in operator.output


def test_the_syncs(install, cluster, namespace):
    operator = install("GitSync", "InfrahubSync", "VidraResource")
    *_, greeting = sample(cluster, "vidraresource", namespace)
    spec = {"destination": {"serviceAccountName": "deployer"}, "interval": "1h"}
    with GitServer() as git, Infrahub() as infrahub:
        git.commit({"one.yaml": manifest(config_map("from-git"))})
        infrahub.publish("a", manifest(config_map("from-infrahub")))
        sources = {
            "GitSync": {"url": git.repository},
            "InfrahubSync": {"infrahubAPIURL": infrahub.url, "artefactName": "web"},
        }
        syncs = [resource(kind, "web", source=source, **spec) for kind, source in sources.items()]
        syncs = cluster.apply(syncs, namespace)
        names = ("greeting", "from-git", "from-infrahub")
        made = [config_map(name, namespace=namespace) for name in names]
        for obj in made:
            cluster.wait_for(obj, lambda live: live["data"])
        for obj in (greeting, *syncs):
            cluster.wait_ready(obj)

        cluster.patch(made[0], {"data": {"text": "drifted"}})
        cluster.wait_for(made[0], lambda live: live["data"]["text"] == "hello")
        for obj in (annotate(cluster, greeting, "deletion-policy", "orphan"), *syncs):
            cluster.delete(obj)
        cluster.wait_until(lambda: not cluster.list("VidraResource", namespace), timeout=120)
    assert [bool(cluster.get(obj)) for obj in made] == [True, False, False]
    assert "forbidden" not in operator.output
