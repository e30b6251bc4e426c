"""Validates the entries of watches.yaml, and builds the parts of a Watch from them."""
