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
        # Check mode cannot tell what a command would change, so this is what a preview shows.
        - name: Report the settings that differ
          vars:
            present: "{{ dict(ping.stdout_lines[-4:] | batch(2)) }}"
            differences: |-
              {% for key in ['port', 'maxmemory'] if present[key] | int != wanted[key] | int %}
              {{ key }}: {{ present[key] }} -> {{ wanted[key] }}
              {% endfor %}
          ansible.builtin.debug:
            msg: "{{ differences | trim }}"
          when: differences is truthy
          changed_when: true

        - name: Set the port and the memory
          ansible.builtin.command:
            argv: ["{{ bin }}/valkey-cli", -s, "{{ folder }}/valkey.sock"]
            stdin: |-
              {{ log_in }}
              CONFIG SET port {{ wanted.port }} maxmemory {{ wanted.maxmemory }}
              CONFIG REWRITE
            removes: /  # with this, check mode neither runs the command nor lists it as unchecked
          register: answer
          changed_when: false
          failed_when: not ansible_check_mode and answer.stdout_lines[-2:] != ['OK', 'OK']

        - name: Publish it
          ansible.builtin.import_tasks: tasks/publish.yml
