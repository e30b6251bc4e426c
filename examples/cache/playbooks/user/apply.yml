---
# Runs only while its Cache is Ready, and again when that gets another endpoint.
- name: Keep the account
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Store its login, with a password that is made once
      ansible.builtin.set_fact:
        statebook_connection:
          host: "{{ endpoint.host }}"
          port: "{{ endpoint.port }}"
          username: "{{ account }}"
          password: "{{ statebook.connection.password | default(lookup('password', '/dev/null', chars=['ascii_letters', 'digits'])) }}"

    - name: Give it to Valkey
      vars:
        hash: "{{ statebook_connection.password | hash('sha256') }}"
        rights: "{{ '+@read' if statebook.spec.readOnly else '+@read +@write' }} +@connection -@dangerous"
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}", --json]
        stdin: |-
          {{ log_in }}
          ACL GETUSER {{ account }}
          ACL SETUSER {{ account }} reset on #{{ hash }} ~* {{ rights }}
          ACL GETUSER {{ account }}
          CONFIG REWRITE
      register: answer
      changed_when: answer.stdout_lines[1:2] != answer.stdout_lines[3:4]
      failed_when: answer.stdout_lines[::2] != ['"OK"'] * 3
