"""Puts the parts together into the operator process."""
