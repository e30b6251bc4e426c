---
- group: bench.statebook.dev
  version: v1
  kind: Site
  timeout: 1h
  states:
    Initial: neighbour.yml
    Created: neighbour.yml
  dependencies:
    login: {kind: Secret, nameFrom: spec.login, optional: true}
