---
- name: Compare the workload with the spec
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Seed the status, and freeze the counts if they differ
      ansible.builtin.import_tasks: tasks/step.yml
