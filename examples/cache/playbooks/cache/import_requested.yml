---
- name: Take over a server that runs already
  hosts: targets
  gather_facts: false
  tasks:
    - name: Refuse an id that is a path
      ansible.builtin.assert:
        that: (statebook.external_id or '') is match('[a-z0-9][a-z0-9-]*\Z')
        fail_msg: statebook.dev/external-id must name a folder in ~/caches, in lower-case letters, digits and dashes
        quiet: true

    - name: Ping it
      ansible.builtin.import_tasks: tasks/ping.yml

    - name: Refuse one that is not there
      ansible.builtin.assert:
        that: "'PONG' in ping.stdout_lines"
        fail_msg: no Valkey answers on {{ folder }}/valkey.sock
        quiet: true
