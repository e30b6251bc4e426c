---
- name: Prepare for the new size
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Note which version of the workload is being prepared
      ansible.builtin.import_tasks: tasks/step.yml

    - name: Let the hook drain the pods that will go
      ansible.builtin.include_tasks: tasks/hook.yml
      vars:
        scaler_hook: pre_scale
      when: scaler_step.hook is truthy
