---
# Turns `sync_listing`, which a source module returned, into the sync's children and status.
- name: Write and prune the VidraResources
  statebook.core.sync_children:
    sync: "{{ statebook.object }}"
    listing: "{{ sync_listing }}"
  register: sync_result

- name: Keep the checksums, and plan the next poll  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    statebook_checksums: "{{ sync_result.checksums }}"
    statebook_status: "{{ sync_result.status }}"
    statebook_conditions: "{{ sync_result.conditions }}"
    statebook_message: "{{ sync_result.msg }}"
    statebook_next_state: "{{ 'Synced' if sync_result.complete else 'Syncing' }}"
    statebook_requeue_after: "{{ sync_result.next_poll }}"
