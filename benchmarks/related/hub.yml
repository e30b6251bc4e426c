---
- name: Be a parent
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait until the spec has an endpoint, and then publish it
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Created' if statebook.state == 'Initial' and 'endpoint' in statebook.spec else statebook.state }}"
        statebook_status: {endpoint: "{{ statebook.spec.endpoint | default('') }}"}
        statebook_requeue_after: "{{ statebook.spec.pause }}"
