---
- name: Remove the account
  hosts: localhost
  gather_facts: false
  tasks:
    # Nothing starts a dead server once its Cache is deleted, and its accounts go with its folder.
    - name: Take it from Valkey
      vars:
        cache: "{{ statebook.dependencies.cache.metadata }}"
        doomed: "{{ 'deletionTimestamp' in cache and cache.annotations['statebook.dev/deletion-policy'] | default('') != 'orphan' }}"
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}"]
        stdin: |-
          {{ log_in }}
          ACL DELUSER {{ account }}
          CONFIG REWRITE
      register: answer
      changed_when: answer.stdout_lines[1:2] == ['1']
      failed_when: >-
        answer.stdout_lines[::2] != ['OK', 'OK']
        and not (doomed and 'Connection refused' in answer.stderr)
