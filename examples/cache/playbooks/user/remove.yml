---
- name: Remove the account
  hosts: localhost
  gather_facts: false
  vars:
    cache: "{{ statebook.dependencies.cache.metadata }}"
    # Nothing starts a dead server once its Cache is deleted, and its accounts go with its folder.
    doomed: "{{ 'deletionTimestamp' in cache and cache.annotations['statebook.dev/deletion-policy'] | default('') != 'orphan' }}"
  tasks:
    - name: Read it
      ansible.builtin.import_tasks: tasks/read.yml

    - name: Take it from Valkey
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}"]
        stdin: |-
          {{ log_in }}
          ACL DELUSER {{ account }}
          CONFIG REWRITE
        removes: /  # with this, check mode reports the command and does not skip it
      register: answer
      changed_when: found.stdout_lines[1:] not in [[], ['null']]
      failed_when: >-
        not ansible_check_mode
        and answer.stdout_lines[::2] != ['OK', 'OK']
        and not (doomed and 'Connection refused' in answer.stderr)
