---
- name: Finish creating the database
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the connection
      ansible.builtin.import_tasks: tasks/connection.yml

    - name: Give it its name and its owner in one transaction
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: present

    - name: Report it, or start again if it has vanished
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Created' if database.exists else 'Initial' }}"
        statebook_checksums: "{{ {'password': 'set'} if statebook.spec.generatePassword | default(false) else {} }}"
        statebook_status:
          database: "{{ database_name }}"
          owner: "{{ database_owner }}"
