# Installs the chart beside it with the Helm that the object names, in either style of watch.
- hosts: localhost
  gather_facts: false
  vars:
    spec: "{{ statebook.spec if statebook is defined else {'helm': helm, 'replicas': replicas} }}"
  environment:
    HELM_CACHE_HOME: "{{ notes }}/helm"
    KUBECACHEDIR: "{{ notes }}/cache"
  tasks:
    - name: Install or upgrade the release
      kubernetes.core.helm:
        binary_path: "{{ spec.helm }}"
        chart_ref: "{{ playbook_dir }}/chart"
        name: shop
        namespace: "{{ (statebook | default(ansible_operator_meta)).namespace }}"
        values: {replicaCount: "{{ spec.replicas | int }}"}
      register: release
      # After its work, kubernetes.core 6.2 asks for the status with a flag that Helm 4 has dropped.
      failed_when: "release.failed and 'unknown flag: --all' not in release.msg"
