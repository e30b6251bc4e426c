import json
from urllib.request import ProxyHandler, build_opener

from ansible.module_utils.basic import AnsibleModule


def main():
    kinds = {name: {"type": "dict"} for name in ("counter", "gauge", "histogram", "summary")}
    module = AnsibleModule({"name": {}, "description": {}, "address": {"required": True}, **kinds})
    body = {key: value for key, value in module.params.items() if value is not None}
    build_opener(ProxyHandler({})).open(body.pop("address"), json.dumps(body).encode()).close()
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
