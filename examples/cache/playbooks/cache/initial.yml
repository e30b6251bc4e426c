---
- name: Start a server
  hosts: targets
  gather_facts: false
  tasks:
    - name: Note its folder before making it
      ansible.builtin.set_fact:
        statebook_external_id: "{{ statebook.external_id or statebook.object.metadata.uid }}"

    - name: Make the folder
      ansible.builtin.file:
        path: "{{ folder }}"
        state: directory
        mode: "0700"

    - name: Write its first configuration
      ansible.builtin.template:
        src: valkey.conf.j2
        dest: "{{ folder }}/valkey.conf"
        mode: "0600"
        force: false  # from then on Valkey rewrites it, and keeps the users there
      diff: "{{ ansible_check_mode }}"  # the real file has a hash of the admin password

    # Safe to repeat: a second server finds the port taken, and ends.
    - name: Start it
      ansible.builtin.command:
        argv: ["{{ bin }}/valkey-server", valkey.conf, --port, "{{ statebook.spec.port }}"]
        chdir: "{{ omit if ansible_check_mode else folder }}"  # a preview has not made it
        removes: /  # with this, check mode reports the command and does not skip it
      changed_when: true
