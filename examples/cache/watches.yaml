---
- group: cache.statebook.dev
  version: v1alpha1
  kind: Cache
  states: playbooks/cache
  reapplyPeriod: 10m  # nothing watches a process, so this is what starts one that has died
  history: {keep: 10}
  dependencies:
    # Both are the platform's. No tenant can read them, or name others.
    ssh: {kind: Secret, name: ssh, operatorNamespace: true}
    admin: &admin {kind: Secret, name: valkey-admin, operatorNamespace: true}
  hosts:
    from: spec.machines
    credentials: ssh
    user: deploy
    removed: playbooks/cache/deletion_requested.yml
  vars:
    bin: &bin "{{ lookup('env', 'VALKEY_BIN') | default('/usr/bin', true) }}"
    # Commands go to valkey-cli's standard input, so that no password is in a list of processes.
    log_in: &log_in AUTH {{ statebook.dependencies.admin.password | to_json(ensure_ascii=false) }}
    folder: ~/caches/{{ statebook_external_id | default(statebook.external_id) }}

- group: cache.statebook.dev
  version: v1alpha1
  kind: CacheUser
  states:
    Initial: playbooks/user/apply.yml
    Created: playbooks/user/apply.yml
    DeletionRequested: playbooks/user/remove.yml
  history: {keep: 10}
  dependencies:
    cache:
      apiVersion: cache.statebook.dev/v1alpha1
      kind: Cache
      nameFrom: spec.cacheRef.name
      waitFor: Ready
      fields: [status.endpoint]
      protect: always
    admin: *admin
  connectionSecret: {nameFrom: spec.writeConnectionSecretToRef.name, suffix: -cache}
  vars:
    bin: *bin
    log_in: *log_in
    endpoint: "{{ statebook.dependencies.cache.status.endpoint }}"
    # The prefix keeps an object named "default" from being Valkey's administrator.
    account: user-{{ statebook.name }}
