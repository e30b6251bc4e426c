---
- name: See whether the workload has shrunk
  kubernetes.core.k8s_info:
    api_version: apps/v1
    kind: "{{ scaler.workload.kind }}"
    name: "{{ scaler.workload.name }}"
    namespace: "{{ statebook.namespace }}"
  register: scaler_members_workload

# No hook runs if the count is now set back, so this is the last chance to list them.
- name: Use the pods that were to go again, if they are still there
  ansible.builtin.import_tasks: publish.yml
  vars:
    scaler_members_ordinals: "{{ scaler.kept_ordinals + scaler.removed_ordinals }}"
  when:
    - scaler.removed_ordinals is truthy
    - scaler_members_workload.resources[0].spec.replicas | default(0) >= scaler.previous_replicas
