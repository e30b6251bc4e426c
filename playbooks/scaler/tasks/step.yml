---
# Does the stage's work up to its hook, saves the status, and leaves the module's answer in `step`.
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
      register: step
  always:
    # With a hook ahead the scaler stays for now, so that one which ends the play has not finished.
    - name: Save the status
      ansible.builtin.set_fact:
        statebook_status: "{{ step.status | default({}) }}"
        statebook_message: "{{ step.message | default('') }}"
        statebook_next_state: "{{ step.next_state if step.hook | default(none) == {} else statebook.state }}"
