---
- name: Note the run
  ansible.builtin.import_role: {name: note}

- name: Keep the child
  kubernetes.core.k8s:
    definition: "{{ child | b64decode | from_json }}"
  when: child is defined
