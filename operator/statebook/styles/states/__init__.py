"""Runs the entries of watches.yaml that have `states`, by the rules in `lifecycle`."""
