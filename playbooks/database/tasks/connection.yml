---
# Stores how to reach the database, before the server is told of a new password.
- name: Write the connection Secret
  when: statebook.connection_secret | default(none) is string
  vars:
    server: "{{ statebook.dependencies.server }}"
    given: "{{ (statebook.dependencies.password | default({}, true)).get(statebook.spec.passwordSecretRef.key | default(''), '') | string }}"
    generates: "{{ statebook.spec.generatePassword | default(false) }}"
    made: "{{ lookup('ansible.builtin.password', '/dev/null', length=32, chars=['ascii_letters', 'digits']) }}"
  block:
    - name: Choose the owner's password
      ansible.builtin.set_fact:
        owner_password: "{{ (given or statebook.connection.password | default('') or (made if generates else '')) | string }}"
      no_log: true

    - name: Store it with the address
      ansible.builtin.set_fact:
        statebook_connection:
          host: "{{ host }}"
          port: "{{ server_port }}"
          dbname: "{{ database_name | string }}"
          username: "{{ database_owner | string }}"
          password: "{{ owner_password | string if owner_password else none }}"
          sslmode: "{{ server.sslmode | default(none, true) }}"
          ca.crt: "{{ server['ca.crt'] | default(none, true) }}"
          uri: "postgresql://{{ login }}@{{ address }}/{{ database_name | string | urlencode | replace('/', '%2F') }}{{ options }}"
      vars:
        host: "{{ server.host | default('') | trim }}"
        server_port: "{{ server.port | default('') | trim or '5432' }}"
        login: "{{ [database_owner, owner_password] | select | map('string') | map('urlencode') | join(':') | replace('/', '%2F') }}"
        address: "{{ '[%s]' % host if ':' in host else host | urlencode | replace('/', '%2F') }}:{{ server_port }}"
        options: "{{ '?sslmode=' ~ server.sslmode | trim | urlencode if server.sslmode | default('') else '' }}"
