---
- name: Choose the Ingress's annotations
  set_fact:
    ingress_annotations: "{{ usual | combine(forum.ingress.annotations) }}"
  vars:
    usual:
      nginx.ingress.kubernetes.io/proxy-body-size: "{{ forum.proxy.body_size }}"

- name: Ask cert-manager for a certificate
  set_fact:
    ingress_annotations: "{{ ingress_annotations | combine({'cert-manager.io/cluster-issuer': forum.ingress.issuer}) }}"
  when: forum.ingress.issuer is defined

- name: Let OpenShift end TLS
  set_fact:
    ingress_annotations: "{{ ingress_annotations | combine({'route.openshift.io/termination': 'edge'}) }}"
  when: on_openshift

- name: Apply the Ingress
  include_tasks: apply.yml
  vars:
    component: web
    manifests: [ingress]
  when: forum.ingress.enabled

- name: Remove the Ingress
  k8s:
    state: absent
    api_version: networking.k8s.io/v1
    kind: Ingress
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-web"
  when: not forum.ingress.enabled

- name: Isolate the pods
  k8s:
    apply: true
    namespace: "{{ forum_namespace }}"
    definition: "{{ lookup('template', 'network_policy.yaml.j2') }}"
  vars:
    component: network
  when: forum.network.isolate

- name: Note that nothing collects the metrics
  set_fact:
    notices: "{{ notices + ['monitoring is on, but the cluster has no Prometheus operator'] }}"
  when:
    - forum.monitoring.enabled
    - not has_prometheus
