---
- name: Record a failure, or leave it behind
  hosts: localhost
  gather_facts: false
  vars:
    scaler_asked: "{{ statebook.reason in ['Requested', 'SpecChanged'] }}"
  tasks:
    - name: Begin the stage
      ansible.builtin.import_tasks: tasks/begin.yml

    - name: Work out what failed
      statebook.core.scaler_failure:
        hooks: "{{ scaler_hooks }}"
        spec: "{{ statebook.spec }}"
        status: "{{ statebook.status }}"
        stage: "{{ statebook.previous_state }}"
        cause: "{{ statebook.error }}"
        new: "{{ statebook.reason == 'Transition' }}"
      register: scaler_found

    - name: Record it, and choose between starting afresh, resuming and staying
      ansible.builtin.set_fact:
        statebook_status: "{{ scaler_found.status }}"
        statebook_message: "{{ scaler_found.status.failure.stage }} failed: {{ scaler_found.status.failure.cause }}"
        scaler_way_out: >-
          {{ 'Idle' if scaler_found.outdated or (scaler_asked and not scaler_found.planned)
             else scaler_found.status.failure.stage if statebook.reason == 'Requested'
             else 'Failed' }}

    # A hook that never succeeds must not hold the scaler against a person's wish.
    - name: Clean up, unless someone has asked to leave
      when: scaler_way_out == 'Failed' or not scaler_asked
      block:
        - name: Let the hook clean up
          ansible.builtin.include_tasks: tasks/hook.yml
          vars:
            scaler_hook: on_failure
          when: scaler_found.hook is truthy

        # A halted state is never polled, but a failed run in it is retried.
        - name: Come back to the hook
          ansible.builtin.fail:
            msg: "{{ statebook_message }}"
          when: scaler_in_progress | default(false) is truthy

        - name: Note that the hook need not run again
          ansible.builtin.set_fact:
            statebook_status:
              failure: "{{ scaler_found.status.failure | combine({'handled': true}) }}"

    - name: Leave, or stay
      ansible.builtin.set_fact:
        statebook_next_state: "{{ scaler_way_out }}"
