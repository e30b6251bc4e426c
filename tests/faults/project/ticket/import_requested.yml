- hosts: localhost
  gather_facts: false
  tasks:
    - name: Accept the id
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.external.id }}"
