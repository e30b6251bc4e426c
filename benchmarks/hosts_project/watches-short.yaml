---
- group: bench.statebook.dev
  version: v1
  kind: Fleet
  states:
    Initial: short.yml
  timeout: 2h
  dependencies:
    ssh: {kind: Secret, nameFrom: spec.secret}
  hosts:
    from: spec.hosts
    credentials: ssh
  vars:
    release: "{{ statebook.name }}"
