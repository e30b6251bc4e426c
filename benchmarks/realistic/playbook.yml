---
# A create runs 150 tasks, of which 50 are skipped, and renders 20 templates. The mix follows
# published operators: mostly set_fact and guards, then k8s and k8s_info. Results are comparable
# over time only while it stays as it is.
- name: Reconcile a forum
  hosts: localhost
  gather_facts: false
  roles:
    - forum
