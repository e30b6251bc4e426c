---
- name: Poll Infrahub
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask Infrahub
      block:
        - name: Download the artifacts that changed
          statebook.core.infrahub_artifacts:
            source: "{{ statebook.spec.source }}"
            credentials: "{{ statebook.dependencies.credentials | default(omit) }}"
            checksums: "{{ statebook.checksums }}"
            timeout: "{{ request_timeout }}"
          register: fetched
      rescue:  # and not `always`, whose task every poll would pay for
        - name: Stop retrying if only a person can help
          ansible.builtin.set_fact:
            statebook_permanent_error: true
          when: fetched.permanent | default(false)

        - name: Report why Infrahub cannot be read
          ansible.builtin.fail:
            msg: "{{ ansible_failed_result.msg }}"

    - name: Keep one VidraResource for each artifact
      ansible.builtin.import_role:
        name: sync
      vars:
        sync_listing: "{{ fetched.listing }}"
