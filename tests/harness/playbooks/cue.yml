- name: Set the facts
  ansible.builtin.set_fact:
    "statebook_{{ item.key }}": "{{ item.value }}"
  loop: "{{ cue.facts | dict2items }}"

- name: Write the objects
  kubernetes.core.k8s:
    definition: "{{ item }}"
  loop: "{{ cue.objects }}"

- name: Wait at the gate
  gate:
    path: "{{ cue.gate }}"
  check_mode: false
  when: cue.gate is string

- name: Break
  ansible.builtin.fail:
    msg: "{{ cue.fail }}"
  when: cue.fail is string
