- ansible.builtin.import_tasks: answer.yml
  vars:
    called: post_scale
