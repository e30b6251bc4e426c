"""Runs the entries of watches.yaml that are written for Operator SDK's ansible-operator."""
