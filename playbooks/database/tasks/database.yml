---
# Brings the database to `database_state`, and leaves the module's answer in `database`.
# A caller that only looks, in check mode, sets `database_only_looks`, so that no change shows twice.
# `| string` keeps ansible-core 2.18 from turning text like [1,2] into a list.
- name: Ask PostgreSQL
  vars:
    server: "{{ statebook.dependencies.server }}"
    password_key: "{{ statebook.spec.passwordSecretRef.key | default(none) }}"
    password_secret: "{{ statebook.dependencies.password | default({}, true) }}"
    generates: "{{ statebook.spec.generatePassword | default(false) }}"
    made_password: "{{ owner_password | default('') | string }}"
    only_looks: "{{ database_only_looks | default(false) }}"
    reached_in: {Initial: staged, Creating: present, Updating: present, ImportRequested: imported, DeletionRequested: closed}
  block:
    - name: Make sure that the database is {{ database_state }}
      statebook.core.postgres_database:
        state: "{{ database_state }}"
        server:
          host: "{{ server.host | default('') | string }}"
          port: "{{ server.port | default('') | string }}"
          username: "{{ server.username | default('') | string }}"
          password: "{{ server.password | default('') | string }}"
          dbname: "{{ server.dbname | default('') | string }}"
          sslmode: "{{ server.sslmode | default('') | string }}"
          ca.crt: "{{ server['ca.crt'] | default('') | string }}"
        holder: "{{ statebook.namespace }}/{{ statebook.name }}"
        uid: "{{ statebook.object.metadata.uid }}"
        name: "{{ database_name | string }}"
        owner: "{{ database_owner | string }}"
        password: "{{ password_secret.get(password_key, '') | string if password_key else made_password | string if generates else omit }}"
        connection_limit: "{{ statebook.spec.connectionLimit }}"
        external_id: "{{ (statebook.external_id or '') | string }}"
        external_role: "{{ statebook.external.role | default('') | string }}"
        pretended: "{{ statebook.pretended | select('in', reached_in) | map('extract', reached_in) | list }}"
        preview: "{{ not only_looks }}"
      register: database
      changed_when: database.differs | default(false) and not only_looks
  always:
    - name: Stop retrying if only a person can help
      ansible.builtin.set_fact:
        statebook_permanent_error: true
      when: database.permanent | default(false)
