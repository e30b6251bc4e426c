---
- name: Converge
  hosts: localhost
  gather_facts: false
  vars:
    upstreams: "{{ lookup('file', molecule_ephemeral_directory ~ '/upstreams.json') | from_json }}"
    sample_files: [../../samples/database.yaml, ../../samples/stackablescaler.yaml, ../../samples/vidraresource.yaml]
    samples: "{{ query('file', *sample_files) | map('from_yaml_all') | map('list') | flatten }}"
    objects:
      - apiVersion: v1
        kind: Secret
        metadata: {name: postgres}
        stringData: "{{ upstreams.postgres }}"
      - "{{ samples }}"
      - apiVersion: sync.statebook.dev/v1alpha1
        kind: GitSync
        metadata: {name: storefront}
        spec:
          source: {url: "{{ upstreams.git }}", ref: main, path: deploy}
          destination: {serviceAccountName: deployer}
      - apiVersion: sync.statebook.dev/v1alpha1
        kind: InfrahubSync
        metadata: {name: webservers}
        spec:
          source: {infrahubAPIURL: "{{ upstreams.infrahub }}", artefactName: web}
          destination: {serviceAccountName: deployer}
  tasks:
    - name: Apply an object of each bundled kind, with what it needs
      kubernetes.core.k8s:
        definition: "{{ objects | flatten }}"
        namespace: default
      register: applied
      vars:
        changes: "{{ applied.result.results | selectattr('changed') | map(attribute='result') }}"
      # A sync may write its status while the module compares, which is no change of ours.
      changed_when: changes | rejectattr('status.statebook', 'defined') | list | length > 0

    - name: Wait until each is Ready
      kubernetes.core.k8s:
        definition: "{{ objects | flatten | selectattr('apiVersion', 'search', 'statebook.dev/') | list }}"
        namespace: default
        wait: true
        wait_condition: {type: Ready, status: "True"}
        wait_sleep: 1
        wait_timeout: 300
      changed_when: false
