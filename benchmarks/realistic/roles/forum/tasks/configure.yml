---
- name: Start from the defaults
  set_fact:
    forum: "{{ forum_defaults }}"
    inventory: []
    changed_components: []
    notices: []

- name: Lay each section of the spec over them
  set_fact:
    forum: "{{ forum | combine({item: lookup('vars', item, default={})}, recursive=True) }}"
  loop: "{{ forum_defaults.keys() | list }}"
  when: item in forum_object.spec

- name: Drop what is unset
  set_fact:
    forum: "{{ forum | without_nulls }}"

- name: Honour the old field replicas
  set_fact:
    forum: "{{ forum | combine({'web': {'replicas': replicas}}, recursive=True) }}"
    notices: "{{ notices + ['replicas is now web.replicas'] }}"
  when: replicas is defined

- name: Honour the old field smtpHost
  set_fact:
    forum: "{{ forum | combine({'mail': {'host': smtp_host}}, recursive=True) }}"
    notices: "{{ notices + ['smtpHost is now mail.host'] }}"
  when:
    - smtp_host is defined
    - forum.mail.host is not defined

- name: Honour the old field storageClass
  set_fact:
    forum: "{{ forum | combine({item: {'storage_class': storage_class}}, recursive=True) }}"
  loop: [database, uploads]
  when: storage_class is defined

- name: Honour the old field tlsSecret
  set_fact:
    forum: "{{ forum | combine({'ingress': {'tls_secret': tls_secret}}, recursive=True) }}"
  when: tls_secret is defined

- name: Keep the case of annotations
  set_fact:
    forum: "{{ forum | combine({item: {'annotations': forum_object.spec[item].annotations}}, recursive=True) }}"
  loop: [web, worker, ingress]
  when: forum_object.spec[item].annotations is defined

- name: Keep the case of node selectors
  set_fact:
    forum: "{{ forum | combine({item: {'node_selector': forum_object.spec[item].nodeSelector}}, recursive=True) }}"
  loop: [web, worker]
  when: forum_object.spec[item].nodeSelector is defined

- name: Choose the images
  set_fact:
    images:
      app: "{{ registry }}/app:{{ version }}"
      proxy: "{{ registry }}/proxy:1.27"
      database: "{{ registry }}/postgres:{{ forum.database.version }}"
      cache: "{{ registry }}/valkey:8"

- name: Take images from the operator's environment
  set_fact:
    images: "{{ images | combine({item: lookup('env', 'RELATED_IMAGE_' ~ item | upper)}) }}"
  loop: "{{ images.keys() | list }}"
  when: lookup('env', 'RELATED_IMAGE_' ~ item | upper) | length > 0

- name: Fit the web processes to the memory limit
  set_fact:
    forum: "{{ forum | combine({'web': {'processes': [1, fitting | int] | max}}, recursive=True) }}"
  vars:
    fitting: "{{ (forum.web.resources.limits.memory | mebibytes) // 384 }}"
  when: forum.web.processes is not defined

- name: Size the connection pool
  set_fact:
    connections: "{{ forum.web.replicas * forum.web.processes * forum.web.threads + forum.worker.queues.values() | sum }}"

- name: Let the database take that many connections
  set_fact:
    forum: "{{ forum | combine({'database': {'parameters': {'max_connections': connections | int + 20}}}, recursive=True) }}"
  when: connections | int > forum.database.parameters.max_connections

- name: Default the sender of mail
  set_fact:
    forum: "{{ forum | combine({'mail': {'sender': 'noreply@' ~ hostname}}, recursive=True) }}"
  when: forum.mail.sender is not defined

- name: List the plugins that are on
  set_fact:
    active_plugins: "{{ active_plugins | default({}) | combine({item.name: item.options | default({})}) }}"
  loop: "{{ plugins }}"
  when: item.enabled | default(true)

- name: Work out the address
  set_fact:
    scheme: "{{ 'https' if forum.ingress.tls_secret is defined or forum.ingress.issuer is defined else 'http' }}"
    host_names: "{{ ([hostname] + forum.ingress.aliases) | map('lower') | unique | list }}"

- name: Log the configuration
  debug:
    msg: "{{ (forum | to_nice_yaml).splitlines() }}"
