- hosts: localhost
  gather_facts: false
  tasks:
    - name: Save a new id, unless there is one
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.external_id or 't' ~ (999999999999 | random) }}"
    - name: Make it
      ticket: {do: make, of: "{{ row }}"}
