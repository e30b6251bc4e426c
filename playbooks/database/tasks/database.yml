---
# Brings the database to `database_state`, and leaves the module's answer in `database`.
# `| string` keeps ansible-core 2.18 from turning text like [1,2] into a list.
- name: Ask PostgreSQL
  vars:
    server: "{{ statebook.dependencies.server }}"
    password_key: "{{ statebook.spec.passwordSecretRef.key | default(none) }}"
    password_secret: "{{ statebook.dependencies.password | default({}, true) }}"
    generates: "{{ statebook.spec.generatePassword | default(false) }}"
    made_password: "{{ owner_password | default('') | string }}"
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
      register: database
  always:
    - name: Stop retrying if only a person can help
      ansible.builtin.set_fact:
        statebook_permanent_error: true
      when: database.permanent | default(false)
