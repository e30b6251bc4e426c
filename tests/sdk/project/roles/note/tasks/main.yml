---
- name: Note what this run was given
  ansible.builtin.command:
    argv: [tee, -a, "{{ folder }}/runs"]
    stdin: "{{ {'vars': dict(names | zip(query('vars', *names))), 'verbosity': ansible_verbosity,
      'gathered': 'system' in ansible_facts, 'colour': lookup('env', 'COLOUR')} | to_json }}"
    expand_argument_vars: false
  vars:
    folder: "{{ lookup('env', 'NOTES') }}/{{ ansible_operator_meta.namespace }}.{{ ansible_operator_meta.name }}"
    names: "{{ query('varnames', '^(?!names$|folder$|vars$|hostvars$|ansible_(?!operator_meta|connection))') }}"
