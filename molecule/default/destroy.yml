---
- name: Stop the operator and the control plane
  hosts: localhost
  gather_facts: false
  vars:
    statebook: "{{ ansible_playbook_python | quote }} -P -m statebook"
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
  tasks:
    - name: Stop all that runs in the background, then the control plane
      ansible.builtin.shell: |
        set -eu
        for wanted in {{ molecule_ephemeral_directory | quote }}/*.wanted; do
          sh {{ playbook_dir | quote }}/background.sh stop "${wanted%.wanted}"
        done
        {{ statebook }} cluster down --name {{ cluster }}
      changed_when: true
