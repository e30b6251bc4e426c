"""Such a task has no worker to kill, and may never return to Ansible's own loop."""

import asyncio

from statebook.execution.events import TaskStarted
from tests.execution.projects import open_site, until

ENDLESS = {
    "Sleep": "debug: {}, until: false, retries: 1000, delay: 600",
    "Compute": "debug: {msg: \"{{ ('a' * 64 ~ '!') is match('(a+)+$') }}\"}",
}


async def test_no_process_is_left_and_the_id_is_kept(tmp_path, programs):
    async with open_site("warm", tmp_path) as site:
        for name, task in ENDLESS.items():
            tasks = f"- set_fact: {{statebook_external_id: db-1}}\n- {{name: {name}, {task}}}"
            site.events, cancelled = [], asyncio.Event()
            run = asyncio.create_task(site.tasks(tasks, cancelled=cancelled))
            await until(lambda: len(site.events_of(TaskStarted)) == 2)
            processes = site.launcher.children(recursive=True)
            cancelled.set()
            result = await run
            assert result.failure.message.startswith(f'the run was cancelled in task "{name}"')
            assert result.facts["statebook_external_id"] == "db-1"
            await until(lambda gone=processes: not any(each.is_running() for each in gone))
