---
# Having a deletion playbook keeps a finalizer on the sync. Without one, `deletion-policy: orphan`
# could be set and the sync deleted before the operator has seen it, and the children would go too.
- name: Leave the children to the garbage collector  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    statebook_next_state: Deleted
