"""The runner holds a playbook to its mode and its identity, whatever the playbook asks for."""

from statebook.config.watch import Playbook
from statebook.control.runlog import object_log
from statebook.control.runner import Identity, Reporting, Runner
from statebook.control.slots import Capacity, Slots
from statebook.execution.events import TaskResult
from statebook.execution.run import Mode, Run
from statebook.kube.children import ChildSet
from statebook.kube.client.api import connect
from statebook.kube.client.events import posting_events
from statebook.kube.client.ownership import Owner
from statebook.kube.proxy.server import serve_proxy
from statebook.kube.resources import CONFIG_MAPS, Ref
from tests.execution.projects import open_site, play, write
from tests.harness.objects import core

TASKS = """
    - name: Make it
      kubernetes.core.k8s:
        definition: "{{ wanted }}"
      check_mode: false
"""


async def test_a_run_writes_only_in_earnest_and_only_what_its_user_may(
    control_plane, cluster, namespace, tmp_path, programs
):
    write(tmp_path, {"site.yml": play(TASKS)})
    parent = cluster.create(core("ConfigMap", "parent", namespace))
    ref, wanted = Ref.of(CONFIG_MAPS, parent), core("ConfigMap", "made", namespace)
    children, told, slots = ChildSet(), [], Slots(Capacity(1, 1), print, 1)
    async with (
        connect(control_plane.kubeconfig) as api,
        serve_proxy(api) as proxy,
        posting_events(api) as events,
        open_site("warm", tmp_path) as site,
    ):

        async def run(mode=Mode.APPLY, user=None):
            playbook, inputs = Playbook(tmp_path / "site.yml", 120), {"wanted": wanted}
            return await Runner(site.executor, proxy, events, slots).run(
                Run(playbook, inputs, mode=mode, on_event=told.append),
                Identity(Owner.of(ref, parent), children, user=user),
                Reporting(parent, "Initial", object_log("ConfigMap", ref)),
            )

        assert (await run(Mode.CHECK)).failure is None
        assert "nobody" in (await run(user="nobody")).failure.message
        assert (cluster.get(wanted), children.children) == (None, ())
        assert (await run()).failure is None
    assert cluster.get(wanted)["metadata"]["ownerReferences"][0]["name"] == "parent"
    results = [event.status for event in told if isinstance(event, TaskResult)]
    assert results == ["changed", "failed", "changed"]
