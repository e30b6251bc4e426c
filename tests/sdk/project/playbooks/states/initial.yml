---
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Keep the settings
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "{{ statebook.name }}", namespace: "{{ statebook.namespace }}"}
          data: {size: "size {{ statebook.spec.size }}"}
