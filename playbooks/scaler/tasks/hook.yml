---
# Runs the hook `scaler_hook`, and moves on unless it is still in progress.
# Every variable here has the prefix, because a hook's own facts would override it.
- name: Run the hook {{ scaler_hook }}
  ansible.builtin.include_role:
    name: "{{ scaler_step.hook.role }}"
    tasks_from: "{{ scaler_hook }}"
  vars:
    scaler: "{{ scaler_step.hook.input }}"

- name: Move on or wait
  ansible.builtin.set_fact:
    statebook_next_state: "{{ statebook.state if scaler_waits else scaler_step.next_state }}"
    statebook_message: "{{ scaler_hook ~ ' is in progress' ~ scaler_detail if scaler_waits else scaler_step.message }}"
  vars:
    scaler_waits: "{{ scaler_in_progress | default(false) is truthy }}"
    scaler_detail: "{{ ': ' ~ scaler_in_progress if scaler_in_progress is string else '.' }}"
