"""Runs one playbook and reports its facts. Knows nothing of Kubernetes or of states."""
