---
# Brings the database to `database_state`, and leaves the module's answer in `database`.
- name: Ask PostgreSQL
  vars:
    server: "{{ statebook.dependencies.server }}"
    password_key: "{{ statebook.spec.passwordSecretRef.key | default(none) }}"
    password_secret: "{{ statebook.dependencies.password | default({}, true) }}"
  block:
    - name: Make sure that the database is {{ database_state }}
      statebook.core.postgres_database:
        state: "{{ database_state }}"
        server:
          host: "{{ server.host | default('') }}"
          port: "{{ server.port | default('') }}"
          username: "{{ server.username | default('') }}"
          password: "{{ server.password | default('') }}"
          dbname: "{{ server.dbname | default('') }}"
          sslmode: "{{ server.sslmode | default('') }}"
        holder: "{{ statebook.namespace }}/{{ statebook.name }}"
        uid: "{{ statebook.object.metadata.uid }}"
        name: "{{ database_name }}"
        owner: "{{ database_owner }}"
        password: "{{ password_secret.get(password_key, '') if password_key else omit }}"
        connection_limit: "{{ statebook.spec.connectionLimit }}"
        external_id: "{{ statebook.external_id or '' }}"
        external_role: "{{ statebook.external.role | default('') }}"
      register: database
  always:
    - name: Stop retrying if only a person can help
      ansible.builtin.set_fact:
        statebook_permanent_error: true
      when: database.permanent | default(false)
