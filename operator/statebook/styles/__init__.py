"""The two styles of watch: with `states`, and with Operator SDK's `playbook` or `role`."""
