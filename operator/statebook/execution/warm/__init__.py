"""Loads Ansible once in the launcher, so that each run is a fork and not a fresh interpreter.

Guarantees:
- The launcher holds code and parsed documentation only. It never plays a playbook, and each run,
  task and module is still a process of its own.
- A run or a module that might behave differently in a fork takes Ansible's normal path.
- When a loaded file of the project changes, the launcher starts afresh before the next run.

Assumption: installed packages do not change under a running operator.

Caveats: runs share Python's hash seed, and a module's traceback names its real file, not a copy.
"""
