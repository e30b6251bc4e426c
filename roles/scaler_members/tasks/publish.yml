---
- name: List the pods that clients may use
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ scaler.workload.name }}-members"
        namespace: "{{ statebook.namespace }}"
      data:
        members: "{{ [scaler.workload.name] | product(scaler_members_ordinals) | map('join', '-') | join(' ') }}"
