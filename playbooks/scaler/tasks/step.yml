---
# Does the stage's work up to its hook, saves the status, and leaves the module's answer in `scaler_step`.
- name: Take the step
  block:
    - name: Check the workload
      statebook.core.scaler_step:
        hooks: "{{ scaler_hooks }}"
        namespace: "{{ statebook.namespace }}"
        spec: "{{ statebook.spec }}"
        status: "{{ statebook.status }}"
        state: "{{ statebook.state }}"
        previous_state: "{{ statebook.previous_state }}"
        reason: "{{ statebook.reason }}"
        error: "{{ statebook.error }}"
      register: scaler_step
  always:
    # With a hook ahead the scaler stays for now, so that one which ends the play has not finished.
    - name: Save the status
      ansible.builtin.set_fact:
        statebook_status: "{{ scaler_step.status | default({}) }}"
        statebook_message: "{{ scaler_step.message | default('') }}"
        statebook_next_state: "{{ scaler_step.next_state if scaler_step.hook | default(none) == {} else statebook.state }}"
