- hosts: localhost
  gather_facts: false
  tasks:
    - name: Change it
      ticket: {do: change, of: "{{ row }}"}
