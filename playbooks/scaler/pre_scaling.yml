---
- name: Prepare for the new size
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Begin the stage
      ansible.builtin.import_tasks: tasks/begin.yml

    - name: Check the plan, which after a failure may be made anew
      statebook.core.scaler_check:
        hooks: "{{ scaler_hooks }}"
        namespace: "{{ statebook.namespace }}"
        status: "{{ statebook.status }}"
        replan: "{{ 'failure' in statebook.status }}"
      register: scaler_found

    - name: Stop unless it fits
      ansible.builtin.import_tasks: tasks/interruptions.yml

    - name: Note which version of the workload is being prepared
      ansible.builtin.set_fact:
        statebook_status: "{{ scaler_found.status | combine(scaler_found.prepared) }}"
        statebook_message: Scaling {{ scaler_found.summary }}.

    - name: Let the hook drain the pods that will go
      ansible.builtin.include_tasks: tasks/hook.yml
      vars:
        scaler_hook: pre_scale
      when: scaler_found.hook is truthy

    - name: Go on to the resize once it is done
      ansible.builtin.set_fact:
        statebook_next_state: Scaling
      when: scaler_in_progress | default(false) is falsy
