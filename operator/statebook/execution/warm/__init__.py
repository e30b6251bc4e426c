"""Loads Ansible once in the launcher, so that each run is a fork and not a fresh interpreter.

Guarantees:
- The launcher holds code and what was parsed from the project's files. It never plays a playbook,
  and each run is a process of its own.
- A task stays in its run's process only while it uses what internals/proven.py lists, and cannot
  alter a later task's variables. Otherwise it forks, and so does its module.
- Each run imports the project's code anew, so none sees what another read on import.
- A run or a module that might behave differently in a fork takes Ansible's normal path. The
  operator logs each cause of a slower path once.
- When a loaded file of the project changes, the launcher starts afresh before the next run.

Assumptions: installed packages do not change under a running operator, and an installed library
reads nothing on import that must differ between runs.

Caveats: runs share Python's hash seed, a module's traceback names its real file and not a copy, and
the files of filters and tests are imported once a run and not once a task.
"""
