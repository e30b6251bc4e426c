"""An operator started with the command line and environment of an Operator SDK deployment."""

import http.client
import ssl

import pytest

from tests.harness.objects import core


@pytest.fixture(scope="module")
def home(cluster):
    made = cluster.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sdk-flags"}}
    )
    return made["metadata"]["name"]


@pytest.fixture(scope="module")
def sample(new_sample, home):
    sample = new_sample()
    outside = sample.root.parent
    (sample.root / "roles").rename(outside / "own-roles")
    (sample.root / "collections").rename(outside / "own-collections")
    sample.start(
        *(
            "--leader-elect=true",
            "--leader-election-id=sample",
            f"--leader-election-namespace={home}",
        ),
        *("--metrics-secure", "--metrics-require-rbac", "--inject-owner-ref=false"),
        *("--zap-log-level=info", "--zap-encoder", "json", "--zap-devel", "--proxy-port", "8888"),
        *("--ansible-args", "'-e extra=\"given\"'", "--ansible-verbosity=1"),
        f"--ansible-roles-path={outside / 'own-roles'}",
        f"--ansible-collections-path={outside / 'own-collections'}",
        "--max-concurrent-reconciles=2",
        WATCH_NAMESPACE=home,
        ANSIBLE_GATHERING=None,
        **{
            sample.variable("MAX_CONCURRENT_RECONCILES", "Probe"): "1",
            sample.variable("ANSIBLE_VERBOSITY", "Probe"): "2",
        },
    )
    return sample


def test_the_flags_and_the_environment_reach_the_runs(sample, cluster, home, namespace):
    outside = sample.subject("Cache", namespace).create({"size": 1})
    cache = sample.subject("Cache", home).create({"size": 1})
    cache.succeeded()
    (run,) = cache.runs
    assert (run["vars"]["extra"], run["verbosity"], run["gathered"]) == ("given", 1, True)
    assert "ownerReferences" not in cluster.get(core("ConfigMap", "one", home))["metadata"]
    assert outside.live == outside.first
    assert cluster.get("Lease", "sample", home)["spec"]["holderIdentity"]
    warning = '"message": "These flags have no effect: --zap-devel, --proxy-port"'
    assert sample.operator.output.count(warning) == 1


def test_a_kind_at_its_own_limit_leaves_the_other_slots_free(sample, cluster, home):
    first = sample.subject("Probe", home, "first").create({"does": "wait"})
    cluster.wait_until(first.at_gate)
    dropped, last = (sample.subject("Probe", home, name).create({}) for name in ("dropped", "last"))
    sample.subject("Tenant", home, "other").create({}).succeeded()
    dropped.delete()
    assert (dropped.runs, last.runs) == ([], [])
    first.gate.touch()
    last.succeeded()
    assert last.runs[0]["verbosity"] == 2


def test_secure_metrics_are_only_for_a_token_that_may_get_them(sample, cluster, home):
    def ask(token=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        port = sample.operator.metrics_port
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
        connection.request(
            "GET", "/metrics", headers={"Authorization": f"Bearer {token}"} if token else {}
        )
        with connection.getresponse() as answer:
            return answer.status, b"statebook_run_slots 2.0" in answer.read()

    cluster.create(core("ServiceAccount", "scraper", home))
    token = cluster.kubectl("create", "token", "scraper", "-n", home).strip()
    assert [ask(), ask("made-up"), ask(token)] == [(401, False), (401, False), (403, False)]
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    subjects = [{"kind": "ServiceAccount", "name": "scraper", "namespace": home}]
    role = {"kind": "ClusterRole", "name": "system:monitoring"}
    cluster.create(core("ClusterRoleBinding", home, subjects=subjects, roleRef=role) | rbac)
    cluster.wait_until(lambda: ask(token) == (200, True))
