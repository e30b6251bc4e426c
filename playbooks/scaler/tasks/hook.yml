---
# Runs the hook `scaler_hook` of the role in `scaler_found`.
# Every variable here has the prefix, because a hook's own facts would override it.
- name: Run the hook {{ scaler_hook }}
  ansible.builtin.include_role:
    name: "{{ scaler_found.hook.role }}"
    tasks_from: "{{ scaler_hook }}"
  vars:
    scaler: "{{ scaler_found.hook.input }}"

- name: Stay while it is in progress
  ansible.builtin.set_fact:
    statebook_next_state: "{{ statebook.state }}"
    statebook_message: "{{ scaler_hook }} is in progress{{ ': ' ~ scaler_in_progress if scaler_in_progress is string else '.' }}"
  when: scaler_in_progress | default(false) is truthy
