---
- group: bench.statebook.dev
  version: v1
  kind: Site
  states:
    Initial: site.yml
    Created: site.yml
  dependencies:
    login: {kind: Secret, nameFrom: spec.login, optional: true}
  vars:
    site: "{{ statebook.name }}"
    site_namespace: "{{ statebook.namespace }}"
