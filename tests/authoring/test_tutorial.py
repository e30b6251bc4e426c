"""Follows docs/tutorial.md, block by block.

A `console` block holds commands and what they print, with `...` for anything. A `diff` block edits
a file, and a `python` block is one. The `sh` block installs Statebook, which test_packaging covers.
"""

import re
import shlex
import signal
import time

import pytest

from statebook.local.binaries import kubernetes_programs
from statebook.local.sandbox import Sandbox
from tests.authoring.files import REPOSITORY, edit, write
from tests.authoring.shell import attempt, environment

ONLY_LOOKS = ("kubectl get", "statebook explain")
"""A reader repeats these until the operator has caught up."""


class Reader:
    def __init__(self, home, sandbox):
        self.folder, self.env, self.sandbox, self.dev = home, environment(home), sandbox, None

    def console(self, block):
        for command, printed in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            if command.startswith("cd "):
                self.folder /= command.removeprefix("cd ")
            elif command == "statebook dev":
                self.start_dev()
            else:
                self.run(command, printed)

    def diff(self, block):
        header, _, hunks = block.partition("\n")
        for hunk in hunks.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(x[1:] for x in lines if x[0] != other) for other in "+-")
            edit(self.folder / header.removeprefix("--- "), old, new)

    def python(self, block):
        write(self.folder, {block.splitlines()[0].removeprefix("# "): block})

    def start_dev(self):
        self.dev = self.sandbox.start("dev", ["statebook", "dev"], cwd=self.folder, env=self.env)
        self.dev.wait_until(lambda: "Applied samples/" in self.dev.output)
        (self.env["KUBECONFIG"],) = shlex.split(
            re.search("export KUBECONFIG=(.*)", self.dev.output)[1]
        )
        self.env["PATH"] = f"{kubernetes_programs()['kubectl'].parent}:{self.env['PATH']}"

    def stop_dev(self):
        assert self.dev.stop(signal.SIGINT, timeout=60) == 0

    def run(self, command, printed):
        parts = (r"\s+".join(map(re.escape, part.split())) for part in printed.split("..."))
        expected = re.compile(rf"\s*{'.*'.join(parts) or '.*'}\s*", re.DOTALL)
        deadline = time.monotonic() + 120 * command.startswith(ONLY_LOOKS)
        while True:
            result = attempt("sh", "-c", command, cwd=self.folder, env=self.env)
            if expected.fullmatch(result.stdout) and (printed or result.returncode == 0):
                return
            log = self.dev.output[-3000:] if self.dev else ""
            assert time.monotonic() < deadline, f"$ {command}\n{result.stdout[-6000:]}\n{log}"
            time.sleep(1)


@pytest.mark.long
def test_the_tutorial_works_as_written(tmp_path, request):
    sandbox = Sandbox("tutorial", signal.SIGINT)
    request.addfinalizer(sandbox.close)
    reader = Reader(tmp_path, sandbox)
    text = (REPOSITORY / "docs/tutorial.md").read_text()
    steps = re.findall(r"^```(\w+)\n(.*?)^```|^(Stop `statebook dev`)", text, re.M | re.DOTALL)
    assert [language for language, _, _ in steps].count("sh") == 1
    for language, block, stop in steps:
        if stop:
            reader.stop_dev()
        elif language != "sh":
            getattr(reader, language)(block)
