- ansible.builtin.import_playbook: note.yml

- name: Remove the object's file
  hosts: targets
  gather_facts: false
  tasks:
    - name: Remove it
      ansible.builtin.raw: rm -f {{ statebook.namespace }}.{{ statebook.name }}
