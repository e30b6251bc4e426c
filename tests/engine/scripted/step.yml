- hosts: localhost
  gather_facts: false
  tasks:
    - name: Take the cue
      act:
        folder: "{{ stage }}"
        input: "json:{{ statebook | to_json }}"
      register: acted

    - name: Follow it
      ansible.builtin.include_tasks: cue.yml
      vars:
        cue: "{{ acted.cue }}"
      when: acted.cue | length > 0
