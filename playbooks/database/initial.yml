---
- name: Begin to create the database
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the connection
      ansible.builtin.import_tasks: tasks/connection.yml

    - name: Check that the names are free, so that a refused object can still import
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: staged
        database_only_looks: true
      check_mode: true

    - name: Save the id before anything exists
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.external_id or statebook.object.metadata.uid }}"

    - name: Create the database under a private name
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: staged
