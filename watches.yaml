---
- group: db.statebook.dev
  version: v1alpha1
  kind: Database
  states:
    Initial: playbooks/database/initial.yml
    Creating: playbooks/database/creating.yml
    Created: playbooks/database/settled.yml  # Updated and Imported fall back to it
    Updating: playbooks/database/updating.yml
    ImportRequested: playbooks/database/import_requested.yml
    DeletionRequested: playbooks/database/deletion_requested.yml
    Deleting: playbooks/database/deleting.yml
  dependencies:
    server: {kind: Secret, nameFrom: spec.serverSecretRef.name, protect: namespace}
    password: {kind: Secret, nameFrom: spec.passwordSecretRef.name, optional: true, neededForDeletion: false}
  connectionSecret: {nameFrom: spec.writeConnectionSecretToRef.name, keepForDeletion: false}
  vars:
    database_name: "{{ statebook.spec.name | default(statebook.name) | string }}"
    database_owner: "{{ statebook.spec.owner | default(database_name) | string }}"
  reapplyPeriod: 10m

- group: sync.statebook.dev
  version: v1alpha1
  kind: InfrahubSync
  machine: &sync-machine
    initial: Syncing
    states:
      Syncing: {next: [Synced]}  # also while an artifact has a problem
      Synced: {settled: true, next: [Syncing]}
  states:
    Syncing: playbooks/infrahubsync/poll.yml
    Synced: playbooks/infrahubsync/poll.yml
    DeletionRequested: {role: sync, tasksFrom: deletion}
  dependencies: &sync-dependencies
    credentials:
      kind: Secret
      nameFrom: spec.source.credentialsSecretRef.name
      optional: true
      neededForDeletion: false
  vars: {request_timeout: 30}
  permissions: &sync-permissions
    - apiGroups: [sync.statebook.dev]
      resources: [vidraresources]
      verbs: [get, list, watch, create, patch, delete]

- group: sync.statebook.dev
  version: v1alpha1
  kind: GitSync
  machine: *sync-machine
  states:
    Syncing: playbooks/gitsync/poll.yml
    Synced: playbooks/gitsync/poll.yml
    DeletionRequested: {role: sync, tasksFrom: deletion}
  dependencies: *sync-dependencies
  vars: {request_timeout: 120, disk_limit_mib: 64}
  permissions: *sync-permissions

- group: sync.statebook.dev
  version: v1alpha1
  kind: VidraResource
  machine:  # settled from the start, so drift is repaired even while one object keeps failing
    initial: Managing
    states:
      Managing: {settled: true, next: [Progressing]}
      Progressing: {next: [Managing]}  # with spec.wait, until the objects are healthy
  states:
    Managing: playbooks/vidraresource/apply.yml
    Progressing: playbooks/vidraresource/apply.yml
    DeletionRequested: playbooks/vidraresource/delete.yml
  dependencies:
    kubeconfig: {kind: Secret, nameFrom: spec.destination.kubeconfigSecretRef.name, optional: true, protect: namespace}
  permissions:
    # Every object is applied and deleted as the destination's service account.
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
    # A manifest may hold any kind. The operator watches it for drift, and patches it to orphan it.
    - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, patch]}

- group: autoscaling.statebook.dev
  version: v1alpha1
  kind: StackableScaler
  machine:
    initial: Idle
    states:
      Idle: {settled: true, next: [PreScaling]}
      PreScaling: {next: [Scaling], deadline: 30m, onError: Failed}
      Scaling: {next: [PostScaling, PreScaling], deadline: 30m, onError: Failed}
      PostScaling: {next: [Idle, PreScaling], deadline: 30m, onError: Failed}
      Failed: {halted: true, next: [Idle, PreScaling, Scaling, PostScaling]}
  states: playbooks/scaler
  guards:
    - {fields: [spec.replicas], lockedIn: [PreScaling, Scaling, PostScaling]}
  conversions: []
  vars:
    scaler_hooks:  # clusterRef.kind: the role with its pre_scale, post_scale and on_failure
      DemoCluster: scaler_members
  reapplyPeriod: 5m
  watchDependentResources: false  # Idle runs no hook, so it could not repair what one wrote
  permissions:
    - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get]}
    - {apiGroups: [apps], resources: [statefulsets/scale, deployments/scale], verbs: [get, patch]}
    # For the role scaler_members:
    - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}
    - {apiGroups: [""], resources: [pods], verbs: [list]}
