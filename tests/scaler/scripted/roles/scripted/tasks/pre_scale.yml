- ansible.builtin.import_tasks: answer.yml
  vars:
    called: pre_scale
