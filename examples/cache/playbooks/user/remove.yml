---
- name: Remove the account
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take it from Valkey
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}"]
        stdin: |-
          {{ log_in }}
          ACL DELUSER {{ account }}
          CONFIG REWRITE
      register: answer
      changed_when: answer.stdout_lines[1:2] == ['1']
      failed_when: answer.stdout_lines[::2] != ['OK', 'OK']
