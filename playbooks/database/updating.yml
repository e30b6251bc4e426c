---
- name: Update the database
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Make the database and its owner match the spec
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: present

    - name: Create it again if it has vanished
      ansible.builtin.set_fact:
        statebook_next_state: Initial
      when: not database.exists
