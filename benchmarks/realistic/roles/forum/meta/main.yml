---
collections:
  - kubernetes.core
