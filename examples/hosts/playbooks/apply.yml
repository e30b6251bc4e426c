---
# A batch on which every machine fails ends the rollout, so a bad change stops there.
- name: Roll the change through the machines
  hosts: targets
  gather_facts: false
  serial: "{{ statebook.spec.batchSize | default(1) }}"
  vars:
    wanted: "{{ statebook.spec.files | map(attribute='name') | list + ['settings.toml', '.loaded'] }}"
    checksum: "{{ [statebook.spec.files, lookup('template', 'settings.toml.j2')] | to_json(sort_keys=true) | hash('sha256') }}"
    # Check mode does not remove these, so a file of the same name could not be compared.
    in_the_way: "{{ found.files | rejectattr('isreg') | map(attribute='path') | map('basename') | list if ansible_check_mode else [] }}"
  tasks:
    - name: Make the folder
      ansible.builtin.file:
        path: "{{ folder }}"
        state: directory
        mode: "0755"

    - name: List what is in it
      ansible.builtin.find:
        paths: ["{{ folder }}"]
        file_type: any
        hidden: true
      register: found

    # The module `file` would expand a $VARIABLE in a name that someone left on the machine.
    - name: Remove what the spec does not name, and what is no plain file
      ansible.builtin.command:
        argv: [rm, -rf, --, "{{ item.path }}"]
        expand_argument_vars: false
        removes: "{{ folder }}"  # with this, check mode reports the command and does not skip it
      loop: "{{ found.files }}"
      loop_control:
        label: "{{ item.path }}{{ ' (replaced by a file)' if item.path | basename in wanted else '' }}"
      when: item.path | basename not in wanted or not item.isreg
      changed_when: true
      notify: Reload

    - name: Keep the files
      ansible.builtin.copy:
        content: "{{ item.content | string }}"
        dest: "{{ folder }}/{{ item.name }}"
        mode: "0644"
      loop: "{{ statebook.spec.files }}"
      loop_control:
        label: "{{ item.name }}"
      when: item.name not in in_the_way
      notify: Reload

    - name: Keep the settings
      ansible.builtin.template:
        src: settings.toml.j2
        dest: "{{ folder }}/settings.toml"
        mode: "0644"
      when: "'settings.toml' not in in_the_way"
      notify: Reload

    # After a reload that failed or was cut short, the tasks above change nothing and notify nobody.
    - name: See whether the service has loaded these files
      ansible.builtin.copy: &loaded
        content: "{{ checksum }}\n"
        dest: "{{ folder }}/.loaded"
        mode: "0644"
      when: "'.loaded' not in in_the_way"
      check_mode: true
      diff: false
      notify: Reload

  handlers:
    - name: Reload the service
      ansible.builtin.command:
        argv: "{{ reload_command }}"
        chdir: "{{ omit if ansible_check_mode else folder }}"  # check mode may not have made it
        removes: /
      changed_when: true
      register: reload
      listen: Reload

    - name: Note what it has loaded
      ansible.builtin.copy: *loaded
      when: reload is succeeded and '.loaded' not in in_the_way
      listen: Reload
