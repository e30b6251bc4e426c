---
# For many hosts. A module costs a host more than it costs the operator, and they share the cores.
- hosts: targets
  gather_facts: false
  tasks:
    - name: Point to the release
      ansible.builtin.file:
        path: ~/app/current
        src: "{{ release }}"
        state: link
        force: true
        follow: false
      register: link
    - name: Check the result
      ansible.builtin.assert:
        that: link is changed
        quiet: true
