---
- name: Update the database
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the connection
      ansible.builtin.import_tasks: tasks/connection.yml

    - name: Make the database and its owner match the spec
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: present

    - name: Note that the role has the password that was made for it
      ansible.builtin.set_fact:
        statebook_checksums: {password: set}
      when: statebook.spec.generatePassword | default(false)

    - name: Create it again if it has vanished
      ansible.builtin.set_fact:
        statebook_next_state: Initial
      when: not database.exists
