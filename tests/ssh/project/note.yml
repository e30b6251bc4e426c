- name: Tell the test of this run
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Note it
      ansible.builtin.shell: cat >> {{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/runs
      args:
        stdin: "{{ {'state': statebook.state, 'reason': statebook.reason, 'all': query('inventory_hostnames', 'all'),
          'files': lookup('env', 'STATEBOOK_FILES')} | to_json }}"
    - name: Wait while the test holds the gate
      ansible.builtin.shell: while [ -e {{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/gate ]; do sleep 0.05; done
      when: statebook.spec.gated | default(false)
