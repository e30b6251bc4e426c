- ansible.builtin.import_playbook: note.yml

- name: Write the object's file
  hosts: all
  gather_facts: false
  serial: "{{ statebook.spec.serial | default(0) }}"
  tasks:
    - name: Succeed without reaching the host
      ansible.builtin.set_fact:
        file: "{{ statebook.namespace }}.{{ statebook.name }}"
    - name: Write it
      ansible.builtin.raw: "{{ command | default('true') }} && echo {{ statebook.spec.text | default('hello') }} > {{ file }}"
    - name: Copy it, which needs sftp
      ansible.builtin.copy:
        content: "{{ payload | to_json }}"
        dest: "{{ file }}.json"
      when: payload is defined
