- name: Make the machines
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Say which they are
      ansible.builtin.set_fact:
        statebook_status:
          made: "{{ statebook.spec.hosts }}"
