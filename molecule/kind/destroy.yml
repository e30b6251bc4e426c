---
- name: Delete the kind cluster
  hosts: localhost
  gather_facts: false
  vars:
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
  tasks:
    - name: Keep the operator's log, if there is one
      ansible.builtin.shell: >-
        kubectl logs deployment/operator --namespace operator --request-timeout 20s
        > {{ molecule_ephemeral_directory | quote }}/operator.log
      changed_when: false
      failed_when: false

    - name: Delete the cluster
      ansible.builtin.command: kind delete cluster --name {{ cluster }}
      changed_when: true
