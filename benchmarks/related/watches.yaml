---
- group: bench.statebook.dev
  version: v1
  kind: Hub
  selector: {matchExpressions: [{key: unrelated, operator: DoesNotExist}]}
  states: {Initial: hub.yml, Created: hub.yml}

- group: bench.statebook.dev
  version: v1
  kind: Spoke
  states: {Initial: spoke.yml, Created: spoke.yml, DeletionRequested: spoke.yml}
  dependencies:
    hub:
      apiVersion: bench.statebook.dev/v1
      kind: Hub
      nameFrom: spec.hub
      optional: true
      waitFor: Ready
      fields: [status.endpoint]
      protect: always
    plan: {apiVersion: bench.statebook.dev/v1, kind: Plan, nameFrom: spec.plan, optional: true}
