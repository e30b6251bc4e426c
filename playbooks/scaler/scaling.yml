---
- name: Resize the workload
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Begin the stage
      ansible.builtin.import_tasks: tasks/begin.yml

    - name: Resize the version that was prepared
      statebook.core.scaler_resize:
        namespace: "{{ statebook.namespace }}"
        status: "{{ statebook.status }}"
      register: scaler_found

    - name: Stop unless the plan fits
      ansible.builtin.import_tasks: tasks/interruptions.yml

    - name: Prepare again if the workload has changed since
      ansible.builtin.set_fact:
        statebook_next_state: PreScaling
        statebook_status: "{{ scaler_found.status }}"
        statebook_message: "Running the pre-scale hook again: its work may be out of date."
      when: scaler_found.stale

    - name: Otherwise wait until exactly the wanted pods exist and are ready
      ansible.builtin.set_fact:
        statebook_next_state: "{{ 'PostScaling' if workload.ready else 'Scaling' }}"
        statebook_status: "{{ scaler_found.status }}"
        statebook_message: Scaling {{ scaler_found.summary }}{{ '' if workload.ready else counts }}.
      vars:
        workload: "{{ scaler_found.workload }}"
        counts: ": {{ workload.pods }} pods exist and {{ workload.ready_pods }} are ready"
      when: not scaler_found.stale
