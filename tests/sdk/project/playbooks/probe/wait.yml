---
- name: Wait for the gate
  ansible.builtin.command:
    argv: [sh, -c, 'touch "$0.reached"; until [ -e "$0" ]; do sleep 0.1; done', "{{ gate }}"]
    expand_argument_vars: false
