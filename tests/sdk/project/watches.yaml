---
- group: ${GROUP}
  version: v1
  kind: Cache
  role: cache
  maxRunnerArtifacts: 5
  finalizer:
    name: finalizer.cache.example.com
    vars: {state: absent}
  blacklist:
    - {group: "", version: v1, kind: Secret}

- group: ${GROUP}
  version: v1
  kind: Probe
  playbook: playbooks/probe.yml
  vars:
    tier: from-vars
    greeting: "hello {{ ansible_operator_meta.name }}"
    shards: ${SHARDS}
  finalizer:
    name: example.com/probe
    playbook: playbooks/probe_finalizer.yml
    vars:
      tier: "finalizer of {{ ansible_operator_meta.name }}"

- group: ${GROUP}
  version: v1
  kind: Plain
  role: elsewhere/plain
  manageStatus: false
  markUnsafe: false
  snakeCaseParameters: false
  watchAnnotationsChanges: true
  watchDependentResources: false

- group: ${GROUP}
  version: v1
  kind: Tenant
  role: acme.tools.tenant
  watchClusterScopedResources: true

- group: ${GROUP}
  version: v1
  kind: Clock
  role: note
  reconcilePeriod: 1s
  timeout: 10m

- group: ""
  version: v1
  kind: ConfigMap
  role: note
  selector:
    matchExpressions:
      - {key: "${GROUP}/watched", operator: Exists, values: []}
  finalizer:
    name: example.com/config
    role: note

- group: modern.example.com
  version: v1
  kind: Modern
  states: playbooks/states
