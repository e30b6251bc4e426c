---
- name: Delete the kind cluster
  hosts: localhost
  gather_facts: false
  vars:
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
  tasks:
    - name: Delete the cluster
      ansible.builtin.command: kind delete cluster --name {{ cluster }}
      changed_when: true
