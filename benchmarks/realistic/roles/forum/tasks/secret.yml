---
- name: "Look for the Secret {{ secret_name }}"
  k8s_info:
    kind: Secret
    namespace: "{{ forum_namespace }}"
    name: "{{ secret_name }}"
  register: found
  no_log: "{{ hide_secrets }}"

- name: Keep its values
  set_fact:
    secret_values: "{{ dict(found.resources[0].data.keys() | zip(found.resources[0].data.values() | map('b64decode'))) }}"
  when: found.resources | length > 0
  no_log: "{{ hide_secrets }}"

- name: Generate its values
  set_fact:
    secret_values: "{{ secret_values | default({}) | combine({item: lookup('password', '/dev/null', length=32, chars=['ascii_letters', 'digits'])}) }}"
  loop: "{{ secret_keys }}"
  when: found.resources | length == 0
  no_log: "{{ hide_secrets }}"

- name: Store them
  k8s:
    namespace: "{{ forum_namespace }}"
    definition: "{{ lookup('template', 'secret.yaml.j2') }}"
  when: found.resources | length == 0
  no_log: "{{ hide_secrets }}"

- name: Refer to them from the pods
  set_fact:
    secret_env: "{{ secret_env + [{'name': (component ~ '_' ~ item) | upper, 'secret': secret_name, 'key': item}] }}"
  loop: "{{ secret_keys }}"
