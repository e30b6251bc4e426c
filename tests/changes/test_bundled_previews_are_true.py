"""The bundled operators and the example with hosts, under `approval`: each change is previewed,
approved, and then compared with what its real runs did."""

import secrets

import pytest
import yaml

from statebook.history.installation import crds_to_install
from tests.database.objects import by_hand, catalog, run_sql
from tests.database.test_connection_secret import WRITE, who_can_log_in
from tests.harness.objects import core, record, says
from tests.harness.project import QUICK_RETRIES, REPOSITORY, Project, Subject, bundled_watch
from tests.scaler.project import Scaler
from tests.sync.applying import grant_everything, workload
from tests.sync.git_server import GitServer
from tests.sync.project import GROUP, abandon, config_map, manifest

pytestmark = pytest.mark.long

PROD = {"env": "prod"}
EXAMPLE = REPOSITORY / "examples/hosts"


@pytest.fixture(scope="module")
def project(cluster, start_operator, tmp_path_factory):
    """The syncs' modules name their group. The other kinds get one that no other test uses."""
    project = Project(tmp_path_factory.mktemp("bundled"), EXAMPLE)
    project.copy_bundled("playbooks", "roles", "crds")
    kinds = ("Database", "VidraResource", "GitSync", "StackableScaler")
    watches = [*map(bundled_watch, kinds), *yaml.safe_load(project.watches_file.read_text())]
    for watch in watches:
        deletion = [] if watch["kind"] == "StackableScaler" else ["Delete"]
        approval = {"for": ["Create", "Update", *deletion], "selector": {"matchLabels": PROD}}
        watch |= {"approval": approval, "history": {"keep": 50, "diff": True}}
        watch.pop("guards", None)
        watch.pop("conversions", None)
        if watch["group"] != GROUP:
            crd = project.root / f"crds/{watch['kind'].lower()}.yaml"
            crd.write_text(crd.read_text().replace(watch["group"], project.group))
            watch["group"] = project.group
    project.write({"watches.yaml": yaml.safe_dump(watches)})
    project.install(cluster, crds_to_install(project.load()))
    project.operator = start_operator(project.watches_file, QUICK_RETRIES)
    return project


class Previewed(Subject):
    """`upstream` is a function that returns all that a preview must leave as it is."""

    def __init__(self, project, kind, namespace, upstream, group=None):
        super().__init__(project, kind, namespace, version="v1alpha1")
        self.obj["apiVersion"] = f"{group or project.group}/v1alpha1"
        self.upstream, self.plans = upstream, []

    def approved(self, change):
        """Makes the change and approves its plan. Returns what that showed, and really happened."""
        before = self.upstream()
        change()
        waiting = self.until(self.has_new_plan)
        self.plans.append((plan := record(waiting)["plan"])["id"])
        shown = self.shown(plan["run"], plan["findings"])
        assert self.upstream() == before
        self.annotate("approve", plan["id"])
        if "deletionTimestamp" in waiting["metadata"]:
            self.gone()
        else:
            self.until(lambda obj: says(obj, "Approved").startswith("True/Approved"))
            self.ready()
            self._really_did(shown)
        assert self.upstream() != before
        return text_of(shown)

    def previewed(self):
        before, request = self.upstream(), secrets.token_hex(4)
        self.annotate("preview-at", request)

        def answered(obj):
            return (
                record(obj)["preview"]["request"] == request and record(obj)["preview"]["findings"]
            )

        preview = record(self.until(answered))["preview"]
        shown = self.shown(preview["id"], preview["findings"])
        assert self.upstream() == before
        return shown

    def has_nothing_to_do(self):
        return not self.previewed()

    def repaired(self):
        """For drift, which needs no approval."""
        shown = self.previewed()
        self.annotate("reconcile-at", secrets.token_hex(4))
        self._really_did(shown)
        self.ready()
        return text_of(shown)

    def has_new_plan(self, obj):
        waits = says(obj, "Approved").startswith("False/Waiting")
        return waits and record(obj)["plan"]["id"] not in self.plans

    def run(self, run_id):
        return self.cluster.wait_until(
            lambda: next(
                run
                for run in self.cluster.runs(self.first)
                if run.spec.id == run_id and run.status.finished_at
            )
        )

    def shown(self, run_id, findings):
        assert not findings.get("incomplete") and not findings.get("unchecked"), findings
        run = self.run(run_id)
        self._previewed_at = run.spec.started_at
        return changes_of([run])

    def _really_did(self, shown):
        since = self._previewed_at

        def done():
            runs = self.cluster.runs(self.first)
            return changes_of(r for r in runs if not r.spec.preview and r.spec.started_at > since)

        # No task writes the connection Secret, so only a preview lists that.
        expected = [each for each in shown if each[0] != "Store the connection Secret"]
        self.cluster.wait_until(lambda: len(done()) >= len(expected))
        assert done() == expected


def changes_of(runs):
    return sorted(
        (task.name, host, task.diff)
        for run in runs
        for task in run.status.tasks
        for host in run.status.hosts_of(task)
        if task.status == "changed"
    )


def text_of(changes):
    return "".join(f"{host}: {name}\n{diff}" for name, host, diff in changes)


def test_a_database(project, cluster, namespace, postgres):
    def upstream():
        return catalog(postgres), cluster.get("Secret", "conn", namespace)

    cluster.apply(postgres.secret(), namespace)
    one, name = Previewed(project, "Database", namespace, upstream), f"db{secrets.token_hex(4)}"
    spec = {"serverSecretRef": {"name": "postgres"}, "name": name, "generatePassword": True}
    shown = one.approved(lambda: one.create(spec | WRITE, labels=PROD))
    connection = cluster.connection(one.live)
    assert who_can_log_in(connection) == (name, name)
    assert f"+owner: {name}\n" in shown and "+password: ******** (new)" in shown
    assert one.has_nothing_to_do()

    assert "+connection limit: 5\n" in one.approved(lambda: one.edit(connectionLimit=5))
    run_sql(postgres, "ALTER ROLE {} PASSWORD 'by-hand'", name)
    assert "+it gets a new password\n" in one.repaired()
    assert one.approved(one.delete).count(f"-name: {name}\n") == 2
    assert name not in str(catalog(postgres))


def test_an_imported_database(project, cluster, namespace, postgres):
    by_hand(postgres, name := f"db{secrets.token_hex(4)}")
    owner = core("Secret", "owner", stringData={"password": "Hidden-4711"})
    cluster.apply([postgres.secret(), owner], namespace)
    one = Previewed(project, "Database", namespace, lambda: catalog(postgres))
    spec = {"serverSecretRef": {"name": "postgres"}, "passwordSecretRef": {"name": "owner"}}
    notes = {"statebook.dev/external-id": name}
    shown = one.approved(lambda: one.create(spec | {"name": name}, labels=PROD, annotations=notes))
    assert shown.count("+comment: Managed by Statebook") == 2
    assert "+it gets a new password\n" in shown and "Hidden" not in shown


def test_an_imported_role_and_a_database_that_vanishes(project, cluster, namespace, postgres):
    run_sql(postgres, "CREATE ROLE {}", name := f"db{secrets.token_hex(4)}")
    cluster.apply(postgres.secret(), namespace)
    one = Previewed(project, "Database", namespace, lambda: catalog(postgres))
    spec = {"serverSecretRef": {"name": "postgres"}, "name": name, "generatePassword": True}
    notes = {"statebook.dev/external-role": name}
    shown = one.approved(lambda: one.create(spec | WRITE, labels=PROD, annotations=notes))
    assert "+can log in: yes\n" in shown and f"+name: {name}\n" in shown
    run_sql(postgres, "DROP DATABASE {}", name)
    assert f"+name: {name}\n" in one.repaired()


@pytest.fixture
def tenant(project, cluster, namespace):
    """A function that returns the namespace's objects, without what controllers write."""
    grant = grant_everything(cluster, namespace)
    yield lambda: {
        (kind, obj["metadata"]["name"]): (obj.get("data"), obj.get("spec"))
        for kind in ("ConfigMap", "Secret", "Deployment")
        for obj in cluster.list(kind, namespace)
        if obj["metadata"]["name"] != "kube-root-ca.crt"
    }
    abandon(cluster, namespace)
    cluster.delete(grant)


def test_a_vidra_resource(project, cluster, namespace, tenant):
    def holding(pin, *more):
        return manifest(core("Secret", "login", stringData={"pin": pin}), *more)

    one = Previewed(project, "VidraResource", namespace, tenant, GROUP)
    first = holding("1234", config_map("old"), workload(replicas=0))
    shown = one.approved(lambda: one.create({"manifest": first}, labels=PROD))
    assert "+  text: one\n" in shown and "image: web:1" in shown
    assert one.has_nothing_to_do()

    second = holding("5678", workload(replicas=0, container={"image": "web:2"}))
    shown += one.approved(lambda: one.edit(manifest=second))
    assert f"ConfigMap {namespace}/old (deleted)" in shown and "+      - image: web:2\n" in shown
    assert shown.count("+  pin: '******** (new)'") == 2
    assert not any(pin in shown for pin in ("1234", "5678", "MTIzNA", "NTY3OA"))

    one.annotate("reconciliation-policy", "skip")
    one.saying("State", "skip")
    cluster.delete(core("Secret", "login", namespace))
    assert f"Secret {namespace}/login (absent)" in text_of(one.previewed())
    one.annotate("reconciliation-policy", None)
    cluster.wait_until(lambda: ("Secret", "login") in tenant())
    one.ready()

    one.edit(manifest=manifest(config_map("good"), config_map("bad") | {"dta": {}}))
    plan = record(one.until(one.has_new_plan))["plan"]
    one.plans.append(plan["id"])
    assert "dta" in plan["findings"]["incomplete"]
    assert f"{namespace}/good (absent)" in text_of(changes_of([one.run(plan["run"])]))

    assert one.approved(one.delete).count("(deleted)") == 2
    assert not tenant()


def test_a_sync(project, cluster, namespace, tenant, servers):
    def children():
        return [each["spec"] for each in cluster.list("VidraResource", namespace)]

    one = Previewed(project, "GitSync", namespace, children, GROUP)
    login = core("Secret", "login", stringData={"pin": "Hidden-4711"})
    with GitServer() as git:
        git.commit({"deploy/app.yaml": manifest(config_map("a"), login)})
        spec = {"source": {"url": git.repository, "path": "deploy"}, "interval": "1h"}
        shown = one.approved(lambda: one.create(spec, labels=PROD))
        assert "+  text: one\n" in shown and "Hidden" not in shown and "SGlkZGVu" not in shown
        assert one.has_nothing_to_do()


def test_a_scaler(project, cluster, namespace):
    scaler = Scaler(project, namespace).create_workload(2)

    def upstream():
        return scaler.size, cluster.get("ConfigMap", "one-node-default-members", namespace)

    one = Previewed(project, "StackableScaler", namespace, upstream)
    spec, before = scaler.manifest(1, "DemoCluster")["spec"], upstream()
    plan = record(one.create(spec, labels=PROD).saying("Approved", "False/Waiting"))["plan"]
    assert "-replicas: 2\n+replicas: 1\n" in text_of(one.shown(plan["run"], plan["findings"]))
    assert upstream() == before
    one.annotate("approve", plan["id"])
    one.ready()
    assert scaler.size == 1


def test_files_on_hosts(project, cluster, namespace, start_sshd):
    machines = start_sshd(2)
    cluster.apply(machines.secret("ssh"), namespace)
    folders = [machine.home / "filesets" / namespace / "one" for machine in machines]

    def upstream():
        paths = (path for machine in machines for path in machine.home.glob("filesets/**/*"))
        return {path: path.is_file() and path.read_text() for path in paths}

    one = Previewed(project, "FileSet", namespace, upstream)
    spec = {"hosts": machines.entries, "sshSecretRef": {"name": "ssh"}, "batchSize": 2}
    spec["files"] = [{"name": "page", "content": "hello\n"}]
    shown = one.approved(lambda: one.create(spec, labels=PROD))
    assert (shown.count("+hello\n"), shown.count("Reload the service")) == (2, 2)

    (folders[0] / "page").write_text("edited\n")
    shown = one.approved(lambda: one.edit(hosts=machines.entries[:1], settings={"a": "b"}))
    assert "-edited\n+hello\n" in shown and '+"a" = "b"' in shown
    assert f"{machines[1].name}: Remove the folder" in shown

    assert f"{machines[0].name}: Remove the folder" in one.approved(one.delete)
    assert not any(folder.exists() for folder in folders)
