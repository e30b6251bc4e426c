"""The pure part of `rollout`: which objects may run a new revision now."""
