---
- name: Compare the database with the spec
  hosts: localhost
  gather_facts: false
  tasks:
    - name: See what would change
      ansible.builtin.import_tasks: tasks/database.yml
      vars:
        database_state: present
      check_mode: true

    - name: Create it again if it has vanished, and update it if it differs
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Updating' if database.exists else 'Initial' }}"
      when: database is changed or not database.exists  # noqa: no-handler
