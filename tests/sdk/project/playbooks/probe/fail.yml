---
- name: Fail and recover
  block:
    - ansible.builtin.fail: {msg: rescued}
  rescue:
    - ansible.builtin.fail: {msg: ignored}
      ignore_errors: true

- name: Need the gate
  ansible.builtin.assert: {that: gate is file, fail_msg: the gate is shut}
