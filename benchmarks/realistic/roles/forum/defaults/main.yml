---
version: "4.2.1"
hostname: ""
admin_email: ""
paused: false
hide_secrets: true
registry: registry.example.com/forum
image_pull_policy: IfNotPresent
image_pull_secrets: []
extra_labels: {}
extra_env: []
plugins: []

forum_defaults:
  web:
    replicas: 1
    port: 3000
    processes: null
    threads: 8
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 1Gi}
    probe: {path: /health, period: 10, failures: 3}
    node_selector: {}
    tolerations: []
    annotations: {}
    autoscaling: {enabled: false, min: 2, max: 6, cpu: 70}
  proxy:
    port: 8080
    body_size: 20m
    timeout: 60
    trusted: [10.0.0.0/8, 172.16.0.0/12]
    cached_paths: [/assets, /avatars, /emoji]
    headers:
      X-Frame-Options: SAMEORIGIN
      X-Content-Type-Options: nosniff
      Referrer-Policy: same-origin
  worker:
    replicas: 1
    queues: {critical: 8, default: 4, mail: 2, low: 1}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 768Mi}
    node_selector: {}
    tolerations: []
    annotations: {}
  database:
    external_secret: null
    version: "16"
    name: forum
    user: forum
    port: 5432
    storage: 8Gi
    storage_class: null
    parameters: {max_connections: 100, work_mem: 8MB, log_min_duration_statement: 500}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
  cache:
    external_url: null
    port: 6379
    policy: allkeys-lru
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}
  uploads:
    bucket: null
    bucket_secret: null
    storage: 20Gi
    storage_class: null
    access_mode: ReadWriteMany
  ingress:
    enabled: true
    class_name: null
    tls_secret: null
    issuer: null
    aliases: []
    annotations: {}
  mail:
    host: null
    port: 587
    secret: null
    sender: null
  login:
    method: local
    oidc: {issuer: null, client_id: null, secret: null, scopes: [openid, email]}
    ldap: {url: null, base: null, ca_config_map: null}
  backup:
    enabled: false
    schedule: "17 3 * * *"
    keep: 7
    restore_from: null
  monitoring:
    enabled: false
    port: 9405
  network:
    isolate: true
    allowed_namespaces: [ingress, monitoring]
  settings:
    title: Forum
    locales: [en]
    time_zone: UTC
    log_level: info
    registration: {open: true, approve: false, minimum_password: 12, blocked_domains: []}
    limits: {posts_per_day: 50, topics_per_day: 10, attachment_kb: 4096, edit_minutes: 30}
    search: {minimum_length: 3, page_size: 25, stemming: true}
    digest: {enabled: true, days: 7, topics: 5}
