---
- name: Keep the settings
  k8s:
    state: "{{ state }}"
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ ansible_operator_meta.name }}"
        namespace: "{{ ansible_operator_meta.namespace }}"
        annotations: {example.com/made-by: cache}
      data: {size: "size {{ size }}"}

- name: Keep the other objects
  k8s:
    state: "{{ state }}"
    definition: "{{ item.object | from_json }}"
    apply: "{{ item.server_side | default(false) }}"
    server_side_apply: "{{ {'field_manager': 'cache'} if item.server_side | default(false) else omit }}"
  loop: "{{ others | default([]) }}"

- name: Report the size
  k8s_status:
    api_version: "{{ lookup('env', 'GROUP') }}/v1"
    kind: Cache
    name: "{{ ansible_operator_meta.name }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    status: {size: "{{ size }}"}
    conditions:
      - {type: Warm, status: "True", reason: Filled}
