---
- name: Delete the inventory in reverse order
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete, and stay until all has gone
      block:
        - name: Delete the objects
          statebook.core.vidra_objects:
            state: absent
            resource: "{{ statebook.object }}"
            kubeconfig_secret: "{{ statebook.dependencies.kubeconfig | default(omit) }}"
          register: objects
          failed_when: objects is failed and not (ansible_check_mode and objects is changed)

        - name: Report what would fail
          ansible.builtin.fail:  # only now, because Ansible shows no diff of a task that fails
            msg: "{{ objects.msg }}"
          when: objects.partial | default(false)
      always:
        - name: Save what is left
          ansible.builtin.set_fact:
            statebook_status: "{{ objects.status | default({}) }}"
            statebook_message: "{{ objects.msg | default('') }}"
            statebook_permanent_error: "{{ objects.permanent | default(false) }}"
            statebook_next_state: "{{ 'DeletionRequested' if objects.waiting | default(true) else 'Deleted' }}"
