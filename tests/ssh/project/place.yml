- name: Show where tasks run
  hosts: targets
  gather_facts: false
  tasks:
    - name: Look on the operator
      ansible.builtin.raw: printenv STATEBOOK_FILES || true
      connection: local
      register: seen
    - name: Write on the machine, and nowhere else
      ansible.builtin.raw: >-
        [ "$USER" = deploy ] && echo deploy, after a {{ 'local' if '/private' in seen.stdout else 'remote' }} task
        > {{ statebook.namespace }}.{{ statebook.name }}
