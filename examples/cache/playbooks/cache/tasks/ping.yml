---
- name: See whether it answers, and with which settings
  ansible.builtin.command:
    argv: ["{{ bin }}/valkey-cli", -s, "{{ folder }}/valkey.sock"]
    stdin: |-
      {{ log_in }}
      PING
      CONFIG GET port
      CONFIG GET maxmemory
  register: ping
  changed_when: false
  check_mode: false
  failed_when: "'WRONGPASS' in ping.stdout"
