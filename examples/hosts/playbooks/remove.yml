---
# On deletion, `targets` holds every machine. Otherwise it holds those that have left the spec.
- name: Clean up
  hosts: targets
  gather_facts: false
  tasks:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ folder }}"
        state: absent
