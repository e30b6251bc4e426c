---
- name: Compare the workload with the spec
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Begin the stage
      ansible.builtin.import_tasks: tasks/begin.yml

    - name: Plan
      block:
        - name: Plan from the workload's size to the spec's
          statebook.core.scaler_plan:
            hooks: "{{ scaler_hooks }}"
            namespace: "{{ statebook.namespace }}"
            spec: "{{ statebook.spec }}"
            status: "{{ statebook.status }}"
          register: scaler_found
      always:
        # Later stages read this copy, because the spec may be edited meanwhile.
        - name: Freeze the plan, and tell autoscalers what pods there are
          ansible.builtin.set_fact:
            statebook_status: "{{ scaler_found.status | default({}) }}"

    - name: Rest if the sizes agree
      ansible.builtin.set_fact:
        statebook_message: "{{ scaler_found.workload.name }} has a size of {{ scaler_found.workload.size }}."
      when: scaler_found.workload.size == statebook.spec.replicas

    - name: Begin to scale if they differ
      ansible.builtin.set_fact:
        statebook_next_state: PreScaling
        statebook_message: Scaling {{ scaler_found.summary }}.
      when: scaler_found.workload.size != statebook.spec.replicas
