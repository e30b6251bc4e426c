---
- name: Look for a running database
  k8s_info:
    api_version: apps/v1
    kind: StatefulSet
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-database"
  register: running

- name: Refuse another major version of the database
  fail:
    msg: Restore a backup into a new Forum to change database.version
  when:
    - running.resources | length > 0
    - running.resources[0].metadata.annotations['forum.example.com/major'] != forum.database.version

- name: Keep the size of the database's volume
  set_fact:
    forum: "{{ forum | combine({'database': {'storage': claim.spec.resources.requests.storage}}, recursive=True) }}"
  vars:
    claim: "{{ running.resources[0].spec.volumeClaimTemplates[0] }}"
  when: running.resources | length > 0

- name: Fit the database's buffers to its memory
  set_fact:
    database_parameters: "{{ tuned | combine(forum.database.parameters) }}"
  vars:
    memory: "{{ forum.database.resources.limits.memory | mebibytes }}"
    tuned:
      shared_buffers: "{{ memory | int // 4 }}MB"
      effective_cache_size: "{{ memory | int * 3 // 4 }}MB"

- name: Apply the database
  include_tasks: apply.yml
  vars:
    component: database
    port: "{{ forum.database.port }}"
    manifests: [service, database]

- name: Wait until the database has its Service
  k8s_info:
    kind: Service
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-database"
  register: database_service
  until: database_service.resources | length > 0
  retries: 10
  delay: 1

- name: Note the database's address
  set_fact:
    database_host: "{{ database_service.resources[0].metadata.name }}.{{ forum_namespace }}.svc"

- name: Schedule backups
  include_tasks: apply.yml
  vars:
    component: backup
    manifests: [backup]
  when: forum.backup.enabled

- name: Stop backups
  k8s:
    state: absent
    api_version: batch/v1
    kind: CronJob
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-backup"
  when: not forum.backup.enabled
