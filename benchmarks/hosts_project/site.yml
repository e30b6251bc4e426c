---
# Ten tasks. Each run deploys a release, so five of them change something. The banner is there.
- hosts: targets
  gather_facts: false
  vars:
    app: ~/app
  tasks:
    - name: Gather facts
      ansible.builtin.setup:
        gather_subset: [min]
    - name: Make the release's folder
      ansible.builtin.file:
        path: "{{ app }}/{{ release }}"
        state: directory
        mode: "0755"
    - name: Write the configuration
      ansible.builtin.template:
        src: app.conf.j2
        dest: "{{ app }}/app.conf"
        mode: "0644"
    - name: Keep the banner
      ansible.builtin.copy:
        content: "Welcome to {{ inventory_hostname }}\n"
        dest: "{{ app }}/banner"
        mode: "0644"
    - name: Note the release
      ansible.builtin.lineinfile:
        path: "{{ app }}/environment"
        regexp: ^RELEASE=
        line: RELEASE={{ release }}
        create: true
        mode: "0644"
    - name: Point to it
      ansible.builtin.file:
        path: "{{ app }}/current"
        src: "{{ release }}"
        state: link
    - name: Look at the configuration
      ansible.builtin.stat:
        path: "{{ app }}/app.conf"
      register: configuration
    - name: Check it
      ansible.builtin.command:
        argv: [grep, "{{ release }}", "{{ configuration.stat.path }}"]
      changed_when: false
    - name: List the releases
      ansible.builtin.find:
        paths: "{{ app }}"
        file_type: directory
    - name: Read the environment back
      ansible.builtin.slurp:
        src: "{{ app }}/environment"
