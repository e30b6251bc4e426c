---
collections:
  - operator_sdk.util
  - kubernetes.core
dependencies:
  - note
