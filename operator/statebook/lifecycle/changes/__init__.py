"""Change control: previews, approval, and drift that is only reported."""
