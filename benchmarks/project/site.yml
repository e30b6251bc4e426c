---
- name: Make a site's objects
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write its settings
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "{{ site }}", namespace: "{{ site_namespace }}"}
          data: {greeting: "Hello from {{ site }}"}

    - name: Write its key
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: "{{ site }}", namespace: "{{ site_namespace }}"}
          stringData: {key: "key-of-{{ site }}"}

    - name: Give it a name in DNS
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Service
          metadata: {name: "{{ site }}", namespace: "{{ site_namespace }}"}
          spec: {clusterIP: None, ports: [{port: 80}]}

    - name: Report
      ansible.builtin.set_fact:
        statebook_message: "{{ site }} is up"
