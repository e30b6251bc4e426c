---
- name: Take the database out of use
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Turn new sessions away and end the open ones
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: closed
      when: statebook.owned
