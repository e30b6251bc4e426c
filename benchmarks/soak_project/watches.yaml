---
- group: soak.statebook.dev
  version: v1
  kind: Visit
  states:
    Initial: initial.yml
    Created: later.yml
    DeletionRequested: later.yml
  dependencies:
    login: {kind: Secret, nameFrom: spec.login}
