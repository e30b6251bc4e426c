"""Cheaper copies of values."""

from statebook.execution.warm.internals.speedups import speedup


@speedup("shared immutable values", since=(2, 19))
def share_immutable_values() -> None:
    """From 2.19 strings and numbers carry immutable tags, and a deep copy rebuilds them all."""
    from ansible.module_utils._internal import _datatag as tagged

    for kind in (tagged._AnsibleTaggedStr, tagged._AnsibleTaggedInt, tagged._AnsibleTaggedFloat):
        kind.__deepcopy__ = lambda self, memo: self
