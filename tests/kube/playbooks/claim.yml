# Makes the claim `data` with the client that the object names, in either style of watch.
- hosts: localhost
  gather_facts: false
  vars:
    home: "{{ (statebook | default(ansible_operator_meta)).namespace }}"
    use: "{{ statebook.spec.client if statebook is defined else client }}"
    claim:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, namespace: "{{ home }}"}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  tasks:
    - name: Note the run
      ansible.builtin.shell: echo 1 >> {{ (notes ~ '/' ~ home ~ '.one/runs') | quote }}

    - name: Look for it
      kubernetes.core.k8s_info: {kind: PersistentVolumeClaim, name: data, namespace: "{{ home }}"}
      register: found
      when: use == 'get-then-create'

    - name: Write it with kubernetes.core
      kubernetes.core.k8s:
        definition: "{{ claim }}"
        apply: "{{ use == 'k8s-apply' }}"
      when: use.startswith('k8s') or (use == 'get-then-create' and not found.resources)

    - name: Write it with kubectl
      ansible.builtin.command:
        cmd: "{{ kubectl }} --cache-dir={{ notes }}/cache {{ use | replace('kubectl', '') }} -f -"
        stdin: "{{ claim | to_json }}"
      when: use.startswith('kubectl')
