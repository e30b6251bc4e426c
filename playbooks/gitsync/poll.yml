---
- name: Poll a git repository
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask the repository
      block:
        - name: Read the manifests, if the ref has moved
          statebook.core.git_artifacts:
            source: "{{ statebook.spec.source }}"
            credentials: "{{ statebook.dependencies.credentials | default(omit) }}"
            checksums: "{{ statebook.checksums }}"
            revision: "{{ statebook.status.revision | default(omit) }}"
            timeout: "{{ request_timeout }}"
            disk_limit_mib: "{{ disk_limit_mib | default(omit) }}"
          register: fetched
      rescue:  # and not `always`, whose task every poll would pay for
        - name: Stop retrying if only a person can help
          ansible.builtin.set_fact:
            statebook_permanent_error: true
          when: fetched.permanent | default(false)

        - name: Report why the repository cannot be read
          ansible.builtin.fail:
            msg: "{{ ansible_failed_result.msg }}"

    - name: Keep one VidraResource for each artifact
      ansible.builtin.import_role:
        name: sync
      vars:
        sync_listing: "{{ fetched.listing }}"
