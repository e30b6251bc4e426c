"""Finds the files that Ansible will read for a project, without running Ansible."""
