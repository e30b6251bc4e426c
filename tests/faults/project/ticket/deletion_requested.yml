- hosts: localhost
  gather_facts: false
  tasks:
    - name: Destroy it
      ticket: {do: destroy, of: "{{ row }}"}
      when: statebook.owned
