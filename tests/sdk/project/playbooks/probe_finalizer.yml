---
- hosts: localhost
  gather_facts: false
  collections: [operator_sdk.util]
  roles: [note]
  tasks:
    - name: Do what the spec asks at the end
      ansible.builtin.include_tasks: "probe/{{ finally_does }}.yml"
      when: finally_does is defined
