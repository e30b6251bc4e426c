---
# Ends the play unless `scaler_found` says that the frozen plan still fits the workload.

# Only Failed gives the hooks the chance to undo their work on a plan that is dropped.
- name: Check that the plan fits the workload
  ansible.builtin.fail:
    msg: "{{ scaler_found.upset }}"
  when: scaler_found.upset is truthy and 'failure' not in statebook.status

- name: Start again, since the hooks have had that chance
  ansible.builtin.set_fact:
    statebook_next_state: PreScaling
    statebook_message: Starting again, because {{ scaler_found.upset }}.
  when: scaler_found.upset is truthy

# One failed run would lead to Failed. The stage's deadline bounds the wait.
- name: Wait for the API server
  ansible.builtin.set_fact:
    statebook_message: "Waiting for the API server: {{ scaler_found.unavailable }}"
  when: scaler_found.unavailable is truthy

- name: Go no further
  ansible.builtin.meta: end_play
  when: scaler_found.upset is truthy or scaler_found.unavailable is truthy
