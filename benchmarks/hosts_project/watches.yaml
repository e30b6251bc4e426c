---
- group: bench.statebook.dev
  version: v1
  kind: Fleet
  states:
    Initial: site.yml
  timeout: 2h
  dependencies:
    ssh: {kind: Secret, nameFrom: spec.secret}
  hosts:
    from: spec.hosts
    credentials: ssh
  vars:
    release: "{{ statebook.name }}"
