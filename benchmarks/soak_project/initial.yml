---
- name: Begin a visit
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Save an id, and fail once if asked to
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.name }}"
      failed_when: statebook.spec.stumble and statebook.attempt == 1

    - name: Write a child
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: "{{ statebook.name }}"
            namespace: "{{ statebook.namespace }}"
      when: statebook.spec.child
