---
- name: Compare the database with the spec
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the connection
      ansible.builtin.import_tasks: tasks/connection.yml

    - name: See what would change
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: present
        database_only_looks: true
      check_mode: true

    - name: Create it again if it has vanished, and update it if it differs
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Updating' if database.exists else 'Initial' }}"
      when: database.differs or not database.exists or password_in_doubt
      vars:
        # Only a superuser can compare passwords. Checksums are withheld once the Secret has drifted.
        password_in_doubt: "{{ statebook.spec.generatePassword | default(false) and not statebook.checksums }}"
