from ansible.module_utils.basic import AnsibleModule

if __name__ == "__main__":
    module = AnsibleModule({"time": {"required": True}})
    module.exit_json(period=module.params["time"])
