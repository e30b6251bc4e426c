---
# Needs docker, kind and kubectl, and the image of Statebook that the Containerfile builds on, if any.
- name: Start a kind cluster, and deploy the operator's image in it
  hosts: localhost
  gather_facts: false
  vars:
    statebook: "{{ ansible_playbook_python | quote }} -P -m statebook"
    project: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
    image: localhost/molecule-operator:test
  tasks:
    - name: Build the image, start the cluster, and load the image into it
      ansible.builtin.command:
        cmd: "{{ item }}"
        chdir: "{{ project }}"
      loop:
        - docker build --tag {{ image }} --file Containerfile .
        - kind create cluster --name {{ cluster }} --wait 3m
        - kind load docker-image {{ image }} --name {{ cluster }}
      loop_control:
        break_when: step is failed
      register: step
      changed_when: true

    - name: Generate the manifests
      ansible.builtin.command:
        cmd: "{{ statebook }} manifests --name operator --image {{ image }} --replicas 1"
        chdir: "{{ project }}"
      register: manifests
      changed_when: false

    - name: Apply them
      ansible.builtin.command:
        cmd: kubectl apply --server-side --filename -
        stdin: "{{ manifests.stdout }}"
      changed_when: true

    - name: Wait for the operator
      ansible.builtin.command: kubectl rollout status deployment/operator --namespace operator --timeout 5m
      changed_when: false
