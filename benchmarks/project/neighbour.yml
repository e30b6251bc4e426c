---
- name: Do nothing, or hang
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait for an upstream that never answers
      ansible.builtin.wait_for:
        timeout: 3600
      when: statebook.spec.hang is defined
