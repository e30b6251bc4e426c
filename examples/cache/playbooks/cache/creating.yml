---
- name: Wait for the server
  hosts: targets
  gather_facts: false
  vars:
    # A preview has started nothing, and takes it that the start would work.
    answers: "{{ 'PONG' in ping.stdout_lines or 'Initial' in statebook.pretended }}"
  tasks:
    - name: Ping it
      ansible.builtin.import_tasks: tasks/ping.yml

    # It may take long to load its data. An edit, say of a port that was taken, starts it anew.
    - name: Look again later
      when: not answers
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'Initial' if statebook.reason == 'SpecChanged' else 'Creating' }}"
        statebook_message: Valkey does not answer yet. Its log is {{ folder }}/valkey.log.

    - name: Publish it
      when: answers
      ansible.builtin.import_tasks: tasks/publish.yml
