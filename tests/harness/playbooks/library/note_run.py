"""Notes a run's input, and answers with what the test has lined up for it."""

import json
import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def main():
    module = AnsibleModule({"folder": {"type": "str"}, "input": {"type": "str"}})
    given = json.loads(module.params["input"].removeprefix("json:"))
    folder = Path(module.params["folder"], f"{given['namespace']}.{given['name']}")
    folder.mkdir(exist_ok=True)
    cues = sorted(folder.glob(f"cue.{given['state']}.*.json"))
    cue = json.loads(cues[0].read_text()) if cues else {}
    if cues and not cue.get("always"):
        cues[0].unlink()
    with (folder / "runs").open("a") as runs:
        runs.write(json.dumps({**given, "at": time.monotonic()}) + "\n")
    module.exit_json(cue=cue)


if __name__ == "__main__":
    main()
