---
- name: Be a user
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Copy the parent's endpoint
      ansible.builtin.set_fact:
        statebook_status: {endpoint: "{{ statebook.dependencies.hub.status.endpoint | default('') }}"}
