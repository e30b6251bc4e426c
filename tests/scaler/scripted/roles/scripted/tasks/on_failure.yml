- ansible.builtin.import_tasks: answer.yml
  vars:
    called: on_failure
