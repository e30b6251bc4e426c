---
- name: Import an existing database or role
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the connection
      ansible.builtin.import_tasks: tasks/connection.yml

    - name: Mark it as ours
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: imported

    - name: Accept the id
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.external.id | default(statebook.object.metadata.uid, true) }}"
        statebook_status:
          database: "{{ database_name }}"
          owner: "{{ database_owner }}"
