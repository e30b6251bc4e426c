from ansible.module_utils.basic import AnsibleModule
from ansible_collections.operator_sdk.util.plugins.module_utils.cluster import resource


def main():
    arguments = {name: {} for name in ("api_version", "kind", "name", "namespace")}
    module = AnsibleModule(arguments | {"status": {"type": "dict"}, "conditions": {"type": "list"}})
    given = module.params
    kind = resource(given["api_version"], given["kind"])
    obj = kind.get(name=given["name"], namespace=given["namespace"]).to_dict()
    conditions = [*obj.get("status", {}).get("conditions", []), *(given["conditions"] or [])]
    by_type = {condition["type"]: condition for condition in conditions}
    obj["status"] = {**(given["status"] or {}), "conditions": list(by_type.values())}
    kind.status.patch(body=obj, content_type="application/merge-patch+json")
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
