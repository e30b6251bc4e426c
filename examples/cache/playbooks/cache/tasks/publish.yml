---
- name: Tell its users where it is
  ansible.builtin.set_fact:
    statebook_status: "{{ {'endpoint': {'host': ansible_host, 'port': statebook.spec.port}} }}"
