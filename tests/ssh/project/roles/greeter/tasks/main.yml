- name: Write a fact
  ansible.builtin.raw: echo {{ ansible_facts.user_id }} > {{ statebook.namespace }}.{{ statebook.name }}
