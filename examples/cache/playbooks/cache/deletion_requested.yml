---
# This waits until the last CacheUser has gone, because they have `protect: always`.
- name: Remove the server
  hosts: targets
  gather_facts: false
  tasks:
    - name: Leave alone what was never this object's
      ansible.builtin.meta: end_play
      when: not statebook.owned

    - name: Ping it
      ansible.builtin.import_tasks: tasks/ping.yml

    - name: Stop it
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-cli", -s, "{{ folder }}/valkey.sock"]
        stdin: "{{ log_in }}\nSHUTDOWN NOSAVE"
        removes: /  # with this, check mode reports the command and does not skip it
      register: answer
      changed_when: ping.stdout is truthy
      failed_when: >-
        not ansible_check_mode
        and answer.stdout_lines != ['OK']
        and answer.stderr is not search('valkey.sock. (No such file|Connection refused)')

    - name: Remove its folder
      ansible.builtin.file:
        path: "{{ folder }}"
        state: absent
