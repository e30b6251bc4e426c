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
