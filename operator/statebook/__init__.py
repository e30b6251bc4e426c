"""Kubernetes operators written as Ansible playbooks, one per lifecycle state."""
