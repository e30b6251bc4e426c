---
- name: Start the upstreams beside the operator
  hosts: localhost
  gather_facts: false
  vars:
    stem: "{{ molecule_ephemeral_directory }}/upstreams"
  tasks:
    - name: Start PostgreSQL, a git server and a stand-in for Infrahub, and note their addresses
      ansible.builtin.shell: |
        set -eu
        export PYTHONPATH="$MOLECULE_PROJECT_DIRECTORY"
        sh background.sh start {{ stem | quote }} Serving {{ ansible_playbook_python | quote }} ../steps/upstreams.py --postgres
        sed -n 's/^Serving //p' {{ stem | quote }}.log > {{ stem | quote }}.json
      args:
        chdir: "{{ playbook_dir }}"
      changed_when: true
