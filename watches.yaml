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
    server: {kind: Secret, nameFrom: spec.serverSecretRef.name}
    password: {kind: Secret, nameFrom: spec.passwordSecretRef.name, optional: true, neededForDeletion: false}
  vars:
    database_name: "{{ statebook.spec.name | default(statebook.name) }}"
    database_owner: "{{ statebook.spec.owner | default(database_name) }}"
  reapplyPeriod: 10m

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
