---
- group: hosts.statebook.dev
  version: v1alpha1
  kind: FileSet
  states:
    Initial: playbooks/apply.yml
    Created: playbooks/apply.yml
    DeletionRequested: playbooks/remove.yml
  reapplyPeriod: 1h  # nothing watches a machine, so this is what repairs drift
  dependencies:
    ssh: {kind: Secret, nameFrom: spec.sshSecretRef.name, protect: namespace}
  hosts:
    from: spec.hosts
    credentials: ssh
    user: deploy
    tolerate: 1
    removed: playbooks/remove.yml
  vars:
    base: ~/filesets
    # Kubernetes allows no slash in a namespace or name, and neither can be "..".
    folder: "{{ base }}/{{ statebook.namespace }}/{{ statebook.name }}"
    # Runs in the folder. Put your service's own here, such as [systemctl, --user, reload, shop].
    reload_command: [sh, -c, pwd >> ../../reloads.log]
