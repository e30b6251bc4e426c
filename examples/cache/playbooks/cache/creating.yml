---
- name: Wait for the server
  hosts: targets
  gather_facts: false
  tasks:
    - name: Ping it
      ansible.builtin.import_tasks: tasks/ping.yml

    # It may take long to load its data. An edit, say of a port that was taken, starts it anew.
    - name: Look again later
      when: "'PONG' not in ping.stdout_lines"
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Initial' if statebook.reason == 'SpecChanged' else 'Creating' }}"
        statebook_message: Valkey does not answer yet. Its log is {{ folder }}/valkey.log.

    - name: Publish it
      when: "'PONG' in ping.stdout_lines"
      ansible.builtin.import_tasks: tasks/publish.yml
