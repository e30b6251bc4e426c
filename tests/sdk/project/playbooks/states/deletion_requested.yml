---
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Note the clean-up
      ansible.builtin.command:
        argv: [touch, "{{ lookup('env', 'NOTES') }}/{{ statebook.namespace }}.{{ statebook.name }}/cleaned"]
      when: statebook.owned
