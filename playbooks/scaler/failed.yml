---
- name: Record a failure, or leave it behind
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Note the stage and the cause, and see whether to resume or start afresh
      ansible.builtin.import_tasks: tasks/step.yml

    - name: Let the hook clean up
      ansible.builtin.include_tasks: tasks/hook.yml
      vars:
        scaler_hook: on_failure
      when: scaler_step.hook is truthy

    # A halted state is never polled, but a failed run in it is retried.
    - name: Come back to the hook
      ansible.builtin.fail:
        msg: "{{ statebook_message }}"
      when: scaler_in_progress | default(false) is truthy

    - name: Note that the hook need not run again
      ansible.builtin.set_fact:
        statebook_status:
          failure: "{{ scaler_step.status.failure | combine({'handled': true}) }}"
      when: scaler_step.hook is truthy or statebook.reason == 'Transition'
