from ansible.module_utils.basic import AnsibleModule
from ansible_collections.operator_sdk.util.plugins.module_utils.cluster import resource


def main():
    arguments = {name: {} for name in ("name", "namespace", "reason", "message", "type")}
    module = AnsibleModule(arguments | {"involvedObject": {"type": "dict"}})
    fields = dict(module.params)
    metadata = {key: fields.pop(key) for key in ("name", "namespace")}
    resource("v1", "Event").create(body={"kind": "Event", "metadata": metadata, **fields})
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
