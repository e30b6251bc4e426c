---
- name: Copy into the pod
  k8s_cp:
    namespace: "{{ ansible_operator_meta.namespace }}"
    pod: shell
    content: copied through
    remote_path: "{{ inside }}/copied"

- name: Read it there
  k8s_exec:
    namespace: "{{ ansible_operator_meta.namespace }}"
    pod: shell
    command: "cat {{ inside }}/copied"
  register: answer

- name: Compare
  ansible.builtin.assert: {that: "answer.stdout == 'copied through'"}
