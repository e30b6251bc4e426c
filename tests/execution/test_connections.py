"""A run's connections are its own, and the operator's folders stay on the operator's machine."""

import shutil
from pathlib import Path

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.execution.projects import both

pytestmark = pytest.mark.asyncio(loop_scope="module")
needs_ssh = pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")

PROJECT = {
    "ansible.cfg": """
        [defaults]
        remote_tmp = $REMOTE/tmp
        async_dir = $REMOTE/async
        [ssh_connection]
        control_path = /tmp/shared-%%h
    """,
    # Notes the socket that the real ssh would use, and runs the command here.
    "ssh": """
        #!/bin/sh
        ssh -G "$@" 2>/dev/null | sed -n 's/^controlpath //p' >> "$REMOTE/sockets"
        for last; do :; done
        exec sh -c "$last"
    """,
}


async def on_remote_host(site, remote, tasks, **variables):
    (site.root / "ssh").chmod(0o700)
    variables |= {
        "ansible_ssh_executable": str(site.root / "ssh"),
        "ansible_ssh_transfer_method": "piped",
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
    }
    options = {"arguments": ("-i", "127.0.0.1,"), "environment": {"REMOTE": str(remote)}}
    return await site.facts(tasks, hosts="all", vars=variables, **options)


@needs_ssh
@pytest.mark.parametrize(
    ("site", "variables"),
    [
        ("cold", {}),
        ("warm", {}),
        (
            "warm",
            {"ansible_control_path": "/tmp/shared", "ansible_connection": "ansible.builtin.ssh"},
        ),
        ("warm", {"ansible_ssh_args": "-o ControlMaster=auto -oControlPath=/tmp/shared"}),
        ("warm", {"ansible_ssh_extra_args": "-S /tmp/shared"}),
    ],
    indirect=["site"],
)
async def test_a_master_connection_is_in_the_runs_folder_whatever_is_set(site, tmp_path, variables):
    await on_remote_host(site, tmp_path, "- raw: 'true'\n- raw: 'true'", **variables)
    first, second = (tmp_path / "sockets").read_text().split()
    assert first == second
    assert Path(first).is_relative_to(site.runs_folder)


@needs_ssh
async def test_multiplexing_can_still_be_turned_off(site, tmp_path):
    await on_remote_host(site, tmp_path, "- raw: 'true'", ansible_control_path="none")
    assert (tmp_path / "sockets").read_text() == ""


@needs_ssh
@both
async def test_only_local_tasks_use_the_runs_folder(site, tmp_path):
    facts = await on_remote_host(
        site,
        tmp_path,
        """
        - {copy: {content: a, dest: "{{ lookup('env', 'REMOTE') }}/a"}, register: remote}
        - copy: {content: a, dest: "{{ lookup('env', 'REMOTE') }}/b"}
          connection: local
          register: local
        - set_fact: {statebook_sources: ["{{ remote.src }}", "{{ local.src }}"]}
        """,
    )
    remote, local = map(Path, facts["statebook_sources"])
    assert remote.is_relative_to(tmp_path / "tmp")
    assert local.is_relative_to(site.runs_folder)


@pytest_asyncio.fixture(loop_scope="module")
async def listeners(servers):
    """A stand-in for the run's way to the cluster, and an HTTP proxy. Each notes its requests."""
    seen = {"cluster": [], "proxy": []}

    def server(name):
        async def refuse(request):
            seen[name].append(request.path)
            return web.Response(status=403, text="{}")

        return RawTestServer(refuse, host="127.0.0.1")

    async with server("cluster") as cluster, server("proxy") as proxy:
        yield cluster.port, f"http://127.0.0.1:{proxy.port}", seen


@pytest.mark.parametrize(
    ("site", "task", "inherited"),
    [
        ("cold", "k8s_info: {kind: Pod}, environment: {http_proxy: URL, no_proxy: .svc}", False),
        ("warm", "k8s_info: {kind: Pod}, environment: {HTTP_PROXY: URL, NO_PROXY: .svc}", False),
        ("warm", "k8s_info: {kind: Pod}, environment: {no_proxy: 'localhost,.svc'}", True),
        ("warm", "k8s_info: {kind: Pod, proxy: URL}", False),
    ],
    indirect=["site"],
)
async def test_requests_to_the_cluster_bypass_a_plays_proxy(site, listeners, task, inherited):
    port, proxy, seen = listeners
    kubeconfig = {
        "current-context": "run",
        "contexts": [{"name": "run", "context": {"cluster": "run", "user": "run"}}],
        "clusters": [{"name": "run", "cluster": {"server": f"http://run:tok@127.0.0.1:{port}"}}],
        "users": [{"name": "run", "user": {"token": "tok"}}],
    }
    await site.tasks(
        "- {kubernetes.core." + task.replace("URL", repr(proxy)) + "}",
        kubeconfig=kubeconfig,
        environment={"http_proxy": proxy} if inherited else {},
    )
    assert seen["cluster"]
    assert not seen["proxy"]
