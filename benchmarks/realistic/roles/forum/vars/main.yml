---
forum_name: "{{ ansible_operator_meta.name }}"
forum_namespace: "{{ ansible_operator_meta.namespace }}"
forum_object: "{{ _bench_statebook_dev_forum }}"
forum_selector:
  app.kubernetes.io/name: forum
  app.kubernetes.io/instance: "{{ forum_name }}"
forum_labels: >-
  {{ extra_labels | combine(forum_selector, {'app.kubernetes.io/version': version}) }}
forum_security:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities: {drop: [ALL]}
forum_known_plugins: [polls, calendar, chat, math, voting]
forum_oldest_version: "3.0.0"
forum_rules:
  - {groups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {groups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
