"""Small Ansible projects on disk, and the executors that run them."""

import asyncio
import textwrap
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from statebook.config.watch import Playbook, Project, Role
from statebook.execution.events import Output
from statebook.execution.executors import open_executor
from statebook.execution.run import Run

PATIENCE = 180

both = pytest.mark.parametrize("site", ["warm", "cold"], indirect=True)

PROBE = """
    #!/usr/bin/python
    import os, random, sys
    from ansible.module_utils.basic import AnsibleModule
    AnsibleModule({}).exit_json(
        forked="ansible.cli" in sys.modules, random=random.random(), env=dict(os.environ)
    )
"""


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
    return root


def play(tasks, hosts="localhost"):
    """The first task is on line 4."""
    body = textwrap.indent(textwrap.dedent(tasks).strip("\n"), "    ")
    return f"- hosts: {hosts}\n  gather_facts: false\n  tasks:\n{body}\n"


class Site:
    def __init__(self, root, executor, launcher):
        self.root, self.executor, self.launcher = root, executor, launcher
        self.events = []

    @property
    def output(self):
        return [event.line for event in self.events_of(Output)]

    def events_of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def speedups(self):
        self.executor._launcher.speedups.read()
        return self.executor._launcher.speedups

    @property
    def runs_folder(self):
        return Path(next(word for word in self.launcher.cmdline() if "statebook-runs-" in word))

    async def run(self, source, timeout=PATIENCE, **options):
        self.events = []
        source = source if isinstance(source, Role) else self.root / source
        run = Run(Playbook(source, timeout), on_event=self.events.append, **options)
        return await self.executor.run(run)

    async def tasks(self, tasks, hosts="localhost", **options):
        write(self.root, {"playbooks/test.yml": play(tasks, hosts)})
        return await self.run("playbooks/test.yml", **options)

    async def facts(self, tasks, **options):
        result = await self.tasks(tasks, **options)
        assert result.failure is None, "\n".join(self.output)
        return result.facts


@asynccontextmanager
async def open_site(kind, root, **options):
    before = set(psutil.Process().children())
    async with open_executor(kind, Project(root / "watches.yaml", ()), **options) as executor:
        (launcher,) = set(psutil.Process().children()) - before
        yield Site(root, executor, launcher)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.05)
    return found
