- name: Ask the test
  answer:
    folder: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}"
    name: "{{ called }}"
    input: "{{ scaler }}"
  register: asked

- name: Say that it is in progress
  ansible.builtin.set_fact:
    scaler_in_progress: moving data
  when: asked.answer == 'wait'

- name: End the play
  ansible.builtin.meta: end_play
  when: asked.answer == 'quit'
