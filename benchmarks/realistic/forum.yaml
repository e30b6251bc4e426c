---
apiVersion: bench.statebook.dev/v1
kind: Forum
metadata:
  name: forum
  namespace: default
spec:
  version: "4.2.1"
  hostname: forum.example.com
  adminEmail: admin@example.com
  web:
    replicas: 2
    resources:
      limits: {memory: 1536Mi}
  settings:
    title: Gardeners' corner
    locales: [en, de, fr]
    limits: {postsPerDay: 80}
  plugins:
    - {name: polls}
    - {name: calendar, options: {firstDay: monday}}
    - {name: chat, enabled: false}
  backup:
    enabled: true
