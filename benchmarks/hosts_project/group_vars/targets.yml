---
# To discover it, Mitogen would log in once for each version of Python that it tries.
ansible_python_interpreter: python3
