- hosts: localhost
  gather_facts: false
  tasks:
    - name: Note the run and take its cue
      note_run:
        folder: "{{ notes }}"
        input: "json:{{ statebook | to_json }}"
      register: noted

    - name: Follow it
      ansible.builtin.include_tasks: cue.yml
      vars:
        cue: "{{ noted.cue }}"
      when: noted.cue | length > 0
