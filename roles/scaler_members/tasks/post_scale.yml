---
- name: Send work to the new pods too, now that they are ready
  ansible.builtin.import_tasks: publish.yml
  vars:
    scaler_members_ordinals: "{{ scaler.kept_ordinals + scaler.added_ordinals }}"
