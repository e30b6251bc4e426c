---
# Runs only while its Cache is Ready, and again when that gets another endpoint.
- name: Keep the account
  hosts: localhost
  gather_facts: false
  vars:
    hash: "{{ statebook_connection.password | hash('sha256') }}"
    rights: "{{ '+@read' if statebook.spec.readOnly else '+@read +@write' }} +@connection -@dangerous"
  tasks:
    - name: Store its login, with a password that is made once
      ansible.builtin.set_fact:
        statebook_connection:
          host: "{{ endpoint.host }}"
          port: "{{ endpoint.port }}"
          username: "{{ account }}"
          password: "{{ statebook.connection.password | default(lookup('password', '/dev/null', chars=['ascii_letters', 'digits'])) }}"

    - name: Read it
      ansible.builtin.import_tasks: tasks/read.yml

    # Check mode cannot tell what a command would change, so this is what a preview shows.
    - name: Report what differs
      vars:
        differences: "{{ (lookup('template', 'differences.j2') or '') | trim }}"
      ansible.builtin.debug:
        msg: "{{ differences }}"
      when: differences is truthy
      changed_when: true

    - name: Give it to Valkey
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -h, "{{ endpoint.host }}", -p, "{{ endpoint.port }}"]
        stdin: |-
          {{ log_in }}
          ACL SETUSER {{ account }} reset on #{{ hash }} ~* {{ rights }}
          CONFIG REWRITE
        removes: /  # with this, check mode neither runs the command nor lists it as unchecked
      register: answer
      changed_when: false
      failed_when: not ansible_check_mode and answer.stdout_lines != ['OK'] * 3
