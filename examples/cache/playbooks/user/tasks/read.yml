---
- name: Read the account
  ansible.builtin.command:
    argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}", "-2", --json]
    stdin: "{{ log_in }}\nACL GETUSER {{ account }}"
  register: found
  changed_when: false
  check_mode: false
  failed_when: >-
    found.stdout_lines[:1] != ['"OK"']
    and not (doomed | default(false) and 'Connection refused' in found.stderr)
