---
- name: Make the destination match the manifest
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Plan, apply and prune
      block:
        - name: Read the manifest
          statebook.core.vidra_objects:
            state: planned
            resource: "{{ statebook.object }}"
            kubeconfig_secret: "{{ statebook.dependencies.kubeconfig | default(omit) }}"
          register: objects

        - name: Save the inventory before anything in it exists
          ansible.builtin.set_fact:
            statebook_status: "{{ objects.status }}"

        - name: Apply the manifest
          statebook.core.vidra_objects:
            state: present
            resource: "{{ statebook.object }}"
            kubeconfig_secret: "{{ statebook.dependencies.kubeconfig | default(omit) }}"
            planned: "{{ objects.status.managedResources }}"
          register: objects
          failed_when: objects is failed and not (ansible_check_mode and objects is changed)

        - name: Report what would fail
          ansible.builtin.fail:  # only now, because Ansible shows no diff of a task that fails
            msg: "{{ objects.msg }}"
          when: objects.partial | default(false)
      always:
        - name: Save what is managed now, and plan the next run
          ansible.builtin.set_fact:
            statebook_status: "{{ objects.status | default({}) }}"
            statebook_message: "{{ objects.msg | default('') }}"
            statebook_permanent_error: "{{ objects.permanent | default(false) }}"
            statebook_next_state: "{{ 'Progressing' if objects.look_again | default(none) else 'Managing' }}"
            statebook_requeue_after: >-
              {{ objects.look_again | default(none) or ('5s' if objects.waiting | default(false) else statebook.spec.interval) }}
