---
- group: bench.statebook.dev
  version: v1
  kind: Site
  playbook: site.yml
  vars:
    site: "{{ ansible_operator_meta.name }}"
    site_namespace: "{{ ansible_operator_meta.namespace }}"
