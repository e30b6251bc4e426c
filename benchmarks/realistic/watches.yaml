---
- group: bench.statebook.dev
  version: v1
  kind: Forum
  playbook: playbook.yml
  # As in Kiali's operator. It makes one create one run on both sides.
  watchDependentResources: false
