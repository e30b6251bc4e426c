"""Turns watch events into reconcile steps."""
