"""Reads the YAML, JSON and template files that authors write, and locates their mistakes."""
