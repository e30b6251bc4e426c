"""Holds a run until the test opens the gate."""

import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def main():
    module = AnsibleModule({"path": {"type": "str"}})
    Path(f"{module.params['path']}.reached").touch()
    while not Path(module.params["path"]).exists():
        time.sleep(0.02)
    module.exit_json()


if __name__ == "__main__":
    main()
