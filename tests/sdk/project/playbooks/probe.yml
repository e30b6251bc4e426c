---
- hosts: localhost
  gather_facts: false
  collections: [operator_sdk.util, kubernetes.core]
  roles: [note]
  tasks:
    - name: Do what the spec asks
      ansible.builtin.include_tasks: "probe/{{ does }}.yml"
      when: does is defined
