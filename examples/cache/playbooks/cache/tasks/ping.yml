---
- name: See whether it answers
  ansible.builtin.command:
    argv: ["{{ bin }}/valkey-cli", -s, "{{ folder }}/valkey.sock"]
    stdin: "{{ log_in }}\nPING"
  register: ping
  changed_when: false
  check_mode: false
  failed_when: "'WRONGPASS' in ping.stdout"
