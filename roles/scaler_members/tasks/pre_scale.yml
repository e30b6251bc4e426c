---
# An example of hooks. Clients read the members from a ConfigMap, and a pod carries the label
# example.com/busy for as long as it has work in hand.
- name: Send no new work to the pods that will go
  ansible.builtin.import_tasks: publish.yml
  vars:
    scaler_members_ordinals: "{{ scaler.kept_ordinals }}"

- name: Find the busy pods
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ statebook.namespace }}"
    label_selectors: [example.com/busy]
  register: scaler_members_busy

- name: Wait for those of them that will go
  ansible.builtin.set_fact:
    scaler_in_progress: "waiting for {{ waiting_for | join(', ') }}"  # noqa: var-naming[no-role-prefix]
  vars:
    leaving: "{{ [scaler.workload.name] | product(scaler.removed_ordinals) | map('join', '-') }}"
    waiting_for: "{{ scaler_members_busy.resources | map(attribute='metadata.name') | select('in', leaving) }}"
  when: waiting_for is truthy
