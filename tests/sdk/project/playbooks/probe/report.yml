---
- name: Post an Event
  operator_sdk.util.k8s_event:
    name: "{{ ansible_operator_meta.name }}-hello"
    namespace: "{{ ansible_operator_meta.namespace }}"
    reason: Greeted
    message: "{{ greeting }}"
    type: Normal
    involvedObject:
      apiVersion: "{{ lookup('env', 'GROUP') }}/v1"
      kind: Probe
      name: "{{ ansible_operator_meta.name }}"
      namespace: "{{ ansible_operator_meta.namespace }}"

- name: Count it
  operator_sdk.util.osdk_metric:
    address: "http://127.0.0.1:{{ lookup('env', 'METRIC_PORT') }}/metrics"
    name: probes_greeted
    description: Greetings
    counter: {add: 2}
