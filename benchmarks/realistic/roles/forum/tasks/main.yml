---
- name: Say what is reconciled
  debug:
    msg: "Forum {{ forum_namespace }}/{{ forum_name }}, version {{ version }}"

- name: Stop while paused
  meta: end_play
  when: paused | bool

- name: Work out the configuration
  include_tasks: configure.yml

- name: Check the configuration
  include_tasks: validate.yml

- name: Look at the cluster
  include_tasks: discover.yml

- name: Prepare the credentials
  include_tasks: credentials.yml

- name: Run the database
  include_tasks: database.yml
  when: forum.database.external_secret is not defined

- name: Run the cache
  include_tasks: cache.yml

- name: Restore a backup
  debug:
    msg: "Restoring from {{ forum.backup.restore_from }}"
  when: forum.backup.restore_from is defined and not installed

- name: Run the application
  include_tasks: application.yml

- name: Expose the application
  include_tasks: expose.yml

- name: Tidy up and report
  include_tasks: finish.yml
