---
# After PreScaling the pods that were to go may be gone, so they stay off the list.
- name: Use the pods that were to go again
  ansible.builtin.import_tasks: publish.yml
  vars:
    scaler_members_ordinals: "{{ scaler.kept_ordinals + scaler.removed_ordinals }}"
  when: scaler.failed_stage == 'PreScaling'
