---
- name: Finish at the new size
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Check that the workload still has the new size
      ansible.builtin.import_tasks: tasks/step.yml

    - name: Let the hook put the new size to use
      ansible.builtin.include_tasks: tasks/hook.yml
      vars:
        scaler_hook: post_scale
      when: scaler_step.hook is truthy

    # Settling runs no playbook, so this one has to say it.
    - name: Report the stage Idle
      ansible.builtin.set_fact:
        statebook_status:
          currentState:
            stage: Idle
            lastTransitionTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
      when: statebook_next_state == 'Idle'
