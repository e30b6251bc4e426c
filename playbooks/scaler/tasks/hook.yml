---
# Runs the hook `hook_name`, and moves on unless it is still in progress.
- name: Run the hook {{ hook_name }}
  ansible.builtin.include_role:
    name: "{{ step.hook.role }}"
    tasks_from: "{{ hook_name }}"
  vars:
    scaler: "{{ step.hook.input }}"

- name: Move on or wait
  ansible.builtin.set_fact:
    statebook_next_state: "{{ statebook.state if waiting else step.next_state }}"
    statebook_message: "{{ hook_name ~ ' is in progress' ~ detail if waiting else step.message }}"
  vars:
    waiting: "{{ scaler_in_progress | default(false) is truthy }}"
    detail: "{{ ': ' ~ scaler_in_progress if scaler_in_progress is string else '.' }}"
