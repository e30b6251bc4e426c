---
- name: List the Deployments
  k8s_info:
    api_version: apps/v1
    kind: Deployment
    namespace: "{{ forum_namespace }}"
    label_selectors: ["app.kubernetes.io/instance={{ forum_name }}"]
  register: deployments

- name: Find those that are no longer wanted
  set_fact:
    unwanted: "{{ deployments.resources | map(attribute='metadata.name') | reject('in', wanted) | list }}"
  vars:
    wanted:
      - "{{ forum_name }}-web"
      - "{{ forum_name ~ '-worker' if forum.worker.replicas > 0 else '' }}"
      - "{{ forum_name ~ '-cache' if forum.cache.external_url is not defined else '' }}"

- name: Remove them
  k8s:
    state: absent
    api_version: apps/v1
    kind: Deployment
    namespace: "{{ forum_namespace }}"
    name: "{{ item }}"
  loop: "{{ unwanted }}"

- name: Sum up
  set_fact:
    summary:
      url: "{{ app_settings.url }}"
      security: "{{ security_level }}"
      kinds: "{{ inventory | unique | sort | join(', ') }}"
      notices: "{{ notices | join('; ') }}"

- name: Publish the summary
  k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ forum_name }}-summary"
        namespace: "{{ forum_namespace }}"
        labels: "{{ forum_labels }}"
      data: "{{ summary }}"

- name: Log the notices
  debug:
    msg: "{{ item }}"
  loop: "{{ notices }}"

- name: Say what changed
  debug:
    msg: "Changed: {{ changed_components | unique | join(', ') }}"
  when: changed_components | length > 0

- name: List the pods
  k8s_info:
    kind: Pod
    namespace: "{{ forum_namespace }}"
    label_selectors: ["app.kubernetes.io/instance={{ forum_name }}"]
  register: pods

- name: Count those that run
  set_fact:
    running_pods: "{{ pods.resources | selectattr('status.phase', 'eq', 'Running') | list | length }}"

- name: Log the outcome
  debug:
    msg: "{{ summary.url }} has {{ running_pods }} of {{ pods.resources | length }} pods running"

- name: Say where the first password is
  debug:
    msg: "The administrator's password is in the Secret {{ forum_name }}-app"
  when: not installed
