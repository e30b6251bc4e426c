---
- name: Go on with a visit
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Note the state
      ansible.builtin.set_fact:
        statebook_status:
          seenIn: "{{ statebook.state }}"
