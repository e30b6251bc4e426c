---
- name: Gather the application's settings
  set_fact:
    app_settings: "{{ forum.settings | combine(derived) }}"
  vars:
    derived:
      url: "{{ scheme }}://{{ hostname }}"
      contact: "{{ admin_email }}"
      plugins: "{{ active_plugins | default({}) }}"

- name: Add the settings of mail
  set_fact:
    app_settings: "{{ app_settings | combine({'mail': forum.mail}) }}"
  when: forum.mail.host is defined

- name: Turn digests off without mail
  set_fact:
    app_settings: "{{ app_settings | combine({'digest': {'enabled': false}}, recursive=True) }}"
  when: forum.mail.host is not defined

- name: Add the settings of single sign-on
  set_fact:
    app_settings: "{{ app_settings | combine({'login': forum.login[forum.login.method]}) }}"
  when: forum.login.method != 'local'

- name: Digest the settings, so that a change restarts the pods
  set_fact:
    checksums: "{{ checksums | default({}) | combine({item: lookup('template', item ~ '.yaml.j2') | hash('sha1')}) }}"
  vars:
    component: settings
  loop: [settings, proxy_settings]

- name: Apply the settings
  include_tasks: apply.yml
  vars:
    component: settings
    manifests: [settings, proxy_settings]

- name: Choose the pods' volumes
  set_fact:
    volumes:
      - {name: settings, path: /etc/forum, source: {configMap: {name: "{{ forum_name }}-settings"}}}
      - {name: scratch, path: /tmp, source: {emptyDir: {}}}

- name: Keep uploads on a volume
  when: forum.uploads.bucket is not defined
  block:
    - name: Claim the volume
      k8s:
        namespace: "{{ forum_namespace }}"
        template: uploads.yaml.j2
      vars:
        component: uploads
      register: uploads_claim

    - name: Mount the volume
      set_fact:
        volumes: "{{ volumes + [{'name': 'uploads', 'path': '/srv/uploads', 'source': source}] }}"
      vars:
        source: {persistentVolumeClaim: {claimName: "{{ uploads_claim.result.metadata.name }}"}}

- name: Mount the authority of the LDAP server
  set_fact:
    volumes: "{{ volumes + [{'name': 'ldap', 'path': '/etc/ldap', 'source': {'configMap': {'name': forum.login.ldap.ca_config_map}}}] }}"
  when: forum.login.ldap.ca_config_map is defined

- name: Stop the workers for an upgrade
  k8s:
    state: patched
    api_version: apps/v1
    kind: Deployment
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-worker"
    definition: {spec: {replicas: 0}}
  when: installed and installed_version != version

- name: Apply the web servers
  include_tasks: apply.yml
  vars:
    component: web
    port: "{{ forum.proxy.port }}"
    manifests: [web, service]

- name: Apply the workers
  include_tasks: apply.yml
  vars:
    component: worker
    manifests: [worker]
  when: forum.worker.replicas > 0

- name: Keep a web server up during drains
  k8s:
    state: "{{ 'present' if forum.web.replicas > 1 else 'absent' }}"
    namespace: "{{ forum_namespace }}"
    definition: "{{ lookup('template', 'disruption_budget.yaml.j2') | from_yaml }}"
  vars:
    component: web

- name: Scale the web servers with their load
  k8s:
    definition:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: "{{ forum_name }}-web", namespace: "{{ forum_namespace }}"}
      spec: "{{ {'scaleTargetRef': target, 'minReplicas': forum.web.autoscaling.min, 'maxReplicas': forum.web.autoscaling.max} }}"
  vars:
    target: {apiVersion: apps/v1, kind: Deployment, name: "{{ forum_name }}-web"}
  when: forum.web.autoscaling.enabled

- name: Create the first administrator
  k8s:
    namespace: "{{ forum_namespace }}"
    definition: "{{ lookup('template', 'first_admin.yaml.j2') }}"
  vars:
    component: admin
  when: not installed

- name: Remove the autoscaler
  k8s:
    state: absent
    api_version: autoscaling/v2
    kind: HorizontalPodAutoscaler
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-web"
  when: not forum.web.autoscaling.enabled
