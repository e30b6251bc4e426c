"""A run succeeds only if every task that Ansible dispatched has a result."""

import pytest

from tests.execution.projects import both, play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    "ansible.cfg": "[defaults]\ncallback_plugins = callback_plugins",
    # Makes the system call that the task is named after fail once, as at a pod's limits.
    "callback_plugins/limits.py": """
        import errno, os
        from ansible.plugins.callback import CallbackBase
        LAUNCHER, fork = os.getpid(), os.fork  # the warm launcher loads this file
        def fork_unless_told():
            who = {os.getpid(): "launcher", os.getppid(): "supervisor"}.get(LAUNCHER)
            if who and os.path.exists(f"no-fork-in-{who}"):
                raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
            return fork()
        os.fork = fork_unless_told
        class CallbackModule(CallbackBase):
            def v2_playbook_on_task_start(self, task, is_conditional=False):
                if task.name in ("fork", "pipe"):
                    name, normal = task.name, getattr(os, task.name)
                    def refuse():
                        setattr(os, name, normal)
                        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
                    setattr(os, name, refuse)
            v2_playbook_on_handler_task_start = v2_playbook_on_task_start
    """,
    "action_plugins/die.py": """
        import os
        from ansible.plugins.action import ActionBase
        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                if task_vars["inventory_hostname"] == "a":
                    os.kill(os.getpid(), 9)
                return {}
    """,
}
TWO_HOSTS = play('- {add_host: {name: "{{ item }}", groups: pair}, loop: [a, b]}')


@both
@pytest.mark.parametrize("call", ["fork", "pipe"])  # after and before the task's start is reported
async def test_a_task_whose_worker_cannot_start_ends_the_run(site, call):
    tasks = f"- {{name: {call}, ping: {{}}, ignore_errors: true}}\n- set_fact: {{statebook_on: 1}}"
    write(site.root, {"site.yml": play(tasks)})
    result = await site.run("site.yml")
    assert result.failure.message.startswith("could not start a worker")
    assert result.failure.message.endswith(f'task "{call}" (site.yml:4)')
    assert not result.facts


@pytest.mark.parametrize("strategy", ["linear", "free"])
async def test_a_handler_whose_worker_cannot_start_fails_the_run(site, strategy):
    tasks = play("- {debug: {}, changed_when: true, notify: fork}")
    rest = f"  strategy: {strategy}\n  handlers: [{{name: fork, ping: {{}}}}]\n"
    write(site.root, {"site.yml": tasks + rest})
    result = await site.run("site.yml", timeout=30)
    assert result.failure.message.startswith("could not start a worker")


@pytest.mark.parametrize("who", ["launcher", "supervisor"])
async def test_a_run_that_cannot_be_forked_says_so_and_the_next_one_works(site, who):
    (site.root / f"no-fork-in-{who}").touch()
    result = await site.tasks("- debug: {}")
    (site.root / f"no-fork-in-{who}").unlink()
    assert "cannot start a process: Resource temporarily unavailable" in result.failure.message
    assert (await site.tasks("- debug: {}")).failure is None
    assert site.launcher.is_running()


@pytest.mark.parametrize(("strategy", "forks"), [("linear", "5"), ("linear", "1"), ("free", "5")])
async def test_a_killed_worker_ends_the_run_without_waiting_for_the_timeout(site, strategy, forks):
    tasks = play("- {name: Work, die: {}}", "pair") + f"  strategy: {strategy}\n"
    write(site.root, {"site.yml": TWO_HOSTS + tasks})
    failure = (await site.run("site.yml", timeout=30, arguments=("--forks", forks))).failure
    assert "worker" in failure.message
    assert failure.interrupted


@pytest.mark.parametrize("strategy", ["linear", "free"])
async def test_ending_early_on_purpose_is_a_success(site, strategy):
    tasks = """
        - {debug: {}, changed_when: true, notify: handle}
        - {meta: flush_handlers}
        - {include_tasks: more.yml}
        - {meta: end_host, when: inventory_hostname == 'a'}
        - {debug: {}, delegate_to: localhost}
        - {meta: end_play}
        - {fail: {}}
    """
    rest = f"  strategy: {strategy}\n  handlers: [{{name: handle, debug: {{}}}}]\n"
    files = {"more.yml": "- {debug: {}, when: false}"}
    write(site.root, {"site.yml": TWO_HOSTS + play(tasks, "pair") + rest, **files})
    assert (await site.run("site.yml")).failure is None
