"""Fetches, approves and explains an object's plans, with no more than its owner's rights."""
