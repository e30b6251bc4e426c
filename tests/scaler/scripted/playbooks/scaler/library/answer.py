"""Notes a call, and answers as the test has said in the file of the call's name."""

import json
import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def main():
    module = AnsibleModule({"folder": {}, "name": {}, "input": {"type": "dict", "default": {}}})
    folder, name = Path(module.params["folder"]), module.params["name"]
    folder.mkdir(exist_ok=True)
    with (folder / "calls").open("a") as calls:
        calls.write(json.dumps({"name": name, **module.params["input"]}) + "\n")
    script = folder / name
    while (answer := script.read_text() if script.exists() else "done") == "block":
        time.sleep(0.05)
    if answer == "fail":
        module.fail_json(msg=f"{name} broke on {{{{ 6*7 }}}}")
    module.exit_json(answer=answer)


if __name__ == "__main__":
    main()
