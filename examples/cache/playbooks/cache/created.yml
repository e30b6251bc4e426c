---
- name: Keep the server as the spec says
  hosts: targets
  gather_facts: false
  vars:
    wanted:
      port: "{{ statebook.spec.port }}"
      maxmemory: "{{ statebook.spec.maxMemoryMiB * 1024 * 1024 }}"
  tasks:
    - name: Ping it
      ansible.builtin.import_tasks: tasks/ping.yml

    - name: Start it again if it has gone
      when: "'PONG' not in ping.stdout_lines"
      ansible.builtin.set_fact:
        statebook_next_state: Initial

    - name: Configure it
      when: "'PONG' in ping.stdout_lines"
      block:
        - name: Set the port and the memory
          ansible.builtin.command:
            argv: ["{{ bin }}/valkey-cli", -s, "{{ folder }}/valkey.sock"]
            stdin: |-
              {{ log_in }}
              CONFIG GET port
              CONFIG GET maxmemory
              CONFIG SET port {{ wanted.port }} maxmemory {{ wanted.maxmemory }}
              CONFIG REWRITE
          register: answer
          changed_when: answer.stdout_lines[1:5] != wanted.items() | flatten | map('string') | list
          failed_when: answer.stdout_lines[-2:] != ['OK', 'OK']

        - name: Publish it
          ansible.builtin.import_tasks: tasks/publish.yml
