---
- name: Start with no secret settings
  set_fact:
    secret_env: []

- name: Prepare each generated Secret
  include_tasks: secret.yml
  vars:
    component: "{{ wanted.key }}"
    secret_name: "{{ forum_name }}-{{ wanted.key }}"
    secret_keys: "{{ wanted.value }}"
  loop: "{{ {'app': ['session_key', 'admin_password'], 'database': ['password']} | dict2items }}"
  loop_control:
    loop_var: wanted

- name: Use the mail server's login
  when: forum.mail.secret is defined
  block:
    - name: Read the mail Secret
      k8s_info:
        kind: Secret
        namespace: "{{ forum_namespace }}"
        name: "{{ forum.mail.secret }}"
      register: mail_secret
      no_log: "{{ hide_secrets }}"

    - name: Require the mail Secret
      fail:
        msg: "There is no Secret {{ forum.mail.secret }}"
      when: mail_secret.resources | length == 0

    - name: Refer to the mail password
      set_fact:
        secret_env: "{{ secret_env + [{'name': 'MAIL_PASSWORD', 'secret': forum.mail.secret, 'key': 'password'}] }}"

- name: Refer to the OIDC client's secret
  set_fact:
    secret_env: "{{ secret_env + [{'name': 'OIDC_SECRET', 'secret': forum.login.oidc.secret, 'key': 'secret'}] }}"
  when: forum.login.method == 'oidc'

- name: Refer to the bucket's key
  set_fact:
    secret_env: "{{ secret_env + [{'name': 'BUCKET_KEY', 'secret': forum.uploads.bucket_secret, 'key': 'key'}] }}"
  when: forum.uploads.bucket is defined

- name: Refer to the external database
  set_fact:
    secret_env: "{{ secret_env + [{'name': 'DATABASE_URL', 'secret': forum.database.external_secret, 'key': 'url'}] }}"
  when: forum.database.external_secret is defined

- name: Give the pods an identity
  include_tasks: apply.yml
  vars:
    component: identity
    manifests: [service_account, role, role_binding]
