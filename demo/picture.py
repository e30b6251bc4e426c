"""Draws docs/runs.svg from real commands on a real operator: `python -m demo.picture [FILE]`."""

import contextlib
import io
import os
import pty
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console  # type: ignore[attr-defined]
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from statebook.config.load import load_project
from statebook.history.installation import crds_to_install
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster

PICTURE = Path(__file__).parent.parent / "docs/runs.svg"
COLUMNS = 120
PLAYBOOK = """\
- name: Publish the site
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Check the message
      ansible.builtin.assert:
        that: statebook.spec.message | length > 0
        fail_msg: it is empty
        quiet: true

    - name: Keep the message in a ConfigMap
      kubernetes.core.k8s:
        hidden_fields: [metadata.managedFields, metadata.resourceVersion]
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "{{ config_map }}", namespace: "{{ statebook.namespace }}"}
          data: {message: "{{ statebook.spec.message }}"}
"""
_COLOURS = ("1f2428", "f97583", "85e89d", "ffdf5d", "79b8ff", "d2a8ff", "56d4dd", "e1e4e8")
_RGB = [(red, green, blue) for red, green, blue in map(bytes.fromhex, _COLOURS)]


def main(picture: Path) -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(stack.enter_context(ControlPlane()))
        kubeconfig = cluster.control_plane.kubeconfig
        on_terminal(f"init {folder} --group web.example.com --kind Site", kubeconfig)
        (folder / "playbooks/apply.yml").write_text(PLAYBOOK)
        cluster.apply(crds_to_install(load_project(folder / "watches.yaml")))
        flags = ["--timing=retry=10m"]  # so that the failure has one row
        operator = stack.enter_context(Operator(folder / "watches.yaml", kubeconfig, flags))
        operator.start()
        cluster.operators.append(operator)
        make_history(cluster)
        screen = Console(record=True, width=COLUMNS, file=io.StringIO())
        for command in ("runs site/shop", "logs site/shop"):
            screen.print(Text.assemble(("$ ", "blue"), (f"statebook {command}", "bold")))
            screen.print(Text.from_ansi(on_terminal(command, kubeconfig).rstrip()), end="\n\n")
    # Without the web font, which a README may not load.
    template = re.sub(r"@font-face \{\{.*?\}\}\s*", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)
    theme = TerminalTheme(_RGB[0], _RGB[-1], _RGB)
    screen.save_svg(str(picture), title="", theme=theme, code_format=template, unique_id="runs")


def make_history(cluster: Cluster) -> None:
    """A site is made, edited wrongly and then rightly, and has its ConfigMap tampered with."""

    def recorded(count: int) -> None:
        ended = "statebook.dev/result!=Running"
        cluster.wait_until(lambda: len(cluster.list("PlaybookRun", selector=ended)) >= count)

    identity = {"apiVersion": "web.example.com/v1alpha1", "kind": "Site"}
    site = cluster.create({**identity, "metadata": {"name": "shop"}, "spec": {"message": "Soon"}})
    recorded(1)
    for count, message in enumerate(("", "We are open"), 2):
        cluster.patch(site, {"spec": {"message": message}})
        recorded(count)
    cluster.patch(cluster.get("ConfigMap", "shop-site", "default"), {"data": {"message": "Closed"}})
    recorded(4)


def on_terminal(command: str, kubeconfig: Path) -> str:
    """What `statebook COMMAND` shows a person, with its colours."""
    ours, its = pty.openpty()
    settings = {"KUBECONFIG": str(kubeconfig), "COLUMNS": str(COLUMNS), "TERM": "xterm"}
    program = [sys.executable, "-m", "statebook", *command.split()]
    with subprocess.Popen(program, stdout=its, env=os.environ | settings | {"NO_COLOR": ""}) as run:
        os.close(its)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal says that it has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    if run.returncode:
        sys.exit(f"statebook {command} failed")
    return shown.decode().replace("\r\n", "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else PICTURE)
