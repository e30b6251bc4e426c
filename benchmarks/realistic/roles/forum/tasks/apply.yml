---
- name: "Apply the objects of the {{ component }}"
  k8s:
    state: present
    namespace: "{{ forum_namespace }}"
    definition: "{{ lookup('template', item ~ '.yaml.j2') }}"
  loop: "{{ manifests }}"
  register: applied

- name: Remember what was applied
  set_fact:
    inventory: "{{ inventory + applied.results | map(attribute='result.kind') | list }}"
    changed_components: "{{ changed_components + ([component] if applied is changed else []) }}"
