- name: Build on a fact that a host has tried to set
  hosts: targets
  gather_facts: false
  tasks:
    - name: Ask the host
      boast:
    - name: Add to the status
      ansible.builtin.set_fact:
        statebook_status: "{{ statebook_status | default({}) | combine({'asked': true}) }}"
        statebook_conditions: "{{ statebook.spec.conditions | default([]) }}"
