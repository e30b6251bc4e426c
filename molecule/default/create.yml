---
- name: Start a local control plane, and the operator beside it
  hosts: localhost
  gather_facts: false
  vars:
    statebook: "{{ ansible_playbook_python | quote }} -P -m statebook"
    project: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
  tasks:
    - name: Start the control plane
      ansible.builtin.shell: |
        set -eu
        {{ statebook }} cluster up --name {{ cluster }}
        cp "$({{ statebook }} cluster kubeconfig --name {{ cluster }})" "$KUBECONFIG"
      changed_when: true

    - name: Complete the CRDs
      ansible.builtin.command:
        cmd: "{{ statebook }} crds"
        chdir: "{{ project }}"
      register: crds
      changed_when: false

    - name: Install them
      kubernetes.core.k8s:
        definition: "{{ crds.stdout }}"
        wait: true
        wait_condition: {type: Established, status: "True"}
        wait_sleep: 1

    - name: Start the operator, with the project's ansible.cfg and not Molecule's
      ansible.builtin.command:
        cmd: >-
          sh {{ playbook_dir | quote }}/background.sh start {{ molecule_ephemeral_directory | quote }}/operator Watching
          env -u ANSIBLE_CONFIG -u WATCH_NAMESPACE {{ statebook }} run --graceful-shutdown-timeout=5s
          --metrics-bind-address=0 --health-probe-bind-address=0
        chdir: "{{ project }}"
      register: operator
      changed_when: true

    - name: Say where the operator's log is
      ansible.builtin.debug:
        var: operator.stdout
