---
- name: Finish at the new size
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Begin the stage
      ansible.builtin.import_tasks: tasks/begin.yml

    - name: Check that the workload still has the new size
      statebook.core.scaler_check:
        hooks: "{{ scaler_hooks }}"
        namespace: "{{ statebook.namespace }}"
        status: "{{ statebook.status }}"
        resized: true
        pretended: "{{ 'Scaling' in statebook.pretended }}"
      register: scaler_found

    - name: Stop unless it has
      ansible.builtin.import_tasks: tasks/interruptions.yml

    - name: Report the new size
      ansible.builtin.set_fact:
        statebook_status: "{{ scaler_found.status }}"
        statebook_message: Scaled {{ scaler_found.summary }}.

    - name: Let the hook put the new size to use
      ansible.builtin.include_tasks: tasks/hook.yml
      vars:
        scaler_hook: post_scale
      when: scaler_found.hook is truthy

    # Settling runs no playbook, so this one has to report the stage Idle.
    - name: Come to rest once it is done
      ansible.builtin.set_fact:
        statebook_next_state: Idle
        statebook_status:
          currentState:
            stage: Idle
            lastTransitionTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
      when: scaler_in_progress | default(false) is falsy
