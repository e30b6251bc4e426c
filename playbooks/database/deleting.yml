---
- name: Drop the database
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Drop the database and the role, if they carry our marker
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: absent
      when: statebook.owned
