---
- name: Resize the workload
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Resize the version that was prepared, and wait until it is ready
      ansible.builtin.import_tasks: tasks/step.yml
