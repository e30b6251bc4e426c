---
- name: Ask for the API groups
  set_fact:
    api_groups: "{{ lookup('kubernetes.core.k8s', cluster_info='api_groups') }}"

- name: Note what the cluster offers
  set_fact:
    on_openshift: "{{ 'route.openshift.io' in api_groups }}"
    has_cert_manager: "{{ 'cert-manager.io' in api_groups }}"
    has_prometheus: "{{ 'monitoring.coreos.com' in api_groups }}"

- name: Require cert-manager for an issuer
  fail:
    msg: ingress.issuer needs cert-manager
  when:
    - forum.ingress.issuer is defined
    - not has_cert_manager

- name: Read the namespace
  k8s_info:
    kind: Namespace
    name: "{{ forum_namespace }}"
  register: own_namespace

- name: Choose the pods' user
  set_fact:
    pod_security: {runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  when: not on_openshift

- name: Leave the pods' user to OpenShift
  set_fact:
    pod_security: {seccompProfile: {type: RuntimeDefault}}
  when: on_openshift

- name: Note the namespace's security level
  set_fact:
    security_level: "{{ own_namespace.resources[0].metadata.labels['pod-security.kubernetes.io/enforce'] | default('privileged') }}"

- name: List the storage classes
  k8s_info:
    api_version: storage.k8s.io/v1
    kind: StorageClass
  register: storage_classes

- name: Require the storage classes that are named
  fail:
    msg: "There is no StorageClass {{ forum[item].storage_class }}"
  loop: [database, uploads]
  when:
    - forum[item].storage_class is defined
    - forum[item].storage_class not in storage_classes.resources | map(attribute='metadata.name')

- name: Look for an earlier installation
  k8s_info:
    api_version: apps/v1
    kind: Deployment
    namespace: "{{ forum_namespace }}"
    name: "{{ forum_name }}-web"
  register: earlier

- name: Note whether there is one
  set_fact:
    installed: "{{ earlier.resources | length > 0 }}"

- name: Check the change of version
  when: installed
  block:
    - name: Read the installed version
      set_fact:
        installed_version: "{{ earlier.resources[0].metadata.labels['app.kubernetes.io/version'] }}"

    - name: Refuse a downgrade
      fail:
        msg: "Cannot go from {{ installed_version }} back to {{ version }}"
      when: version is version(installed_version, '<')

    - name: Leave the replicas to the autoscaler
      set_fact:
        forum: "{{ forum | combine({'web': {'replicas': earlier.resources[0].spec.replicas}}, recursive=True) }}"
      when: forum.web.autoscaling.enabled

- name: Ask for the version of Kubernetes
  set_fact:
    cluster_version: "{{ lookup('kubernetes.core.k8s', cluster_info='version').kubernetes.gitVersion | regex_search('[0-9]+[.][0-9]+') }}"

- name: Require a recent Kubernetes
  fail:
    msg: "Version {{ version }} needs Kubernetes {{ needs.kubernetes }}"
  when: cluster_version is version(needs.kubernetes, '<')

- name: List the namespace's quotas
  k8s_info:
    kind: ResourceQuota
    namespace: "{{ forum_namespace }}"
  register: quotas

- name: Add up the memory that is requested
  set_fact:
    requested: "{{ requested | default(0) | int + forum[item].replicas | default(1) * forum[item].resources.requests.memory | mebibytes }}"
  loop: [web, worker, database, cache]

- name: Log what was found
  debug:
    msg: >-
      Kubernetes {{ cluster_version }}, OpenShift {{ on_openshift }}, installed {{ installed }},
      {{ requested }} MiB wanted under {{ quotas.resources | length }} quotas
