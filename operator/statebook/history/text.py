"""Makes what a run printed safe to show on a terminal, and bounds it."""


def printable(text: str, limit: int) -> str:
    """At most `limit` characters and three dots. Only newlines and tabs still control anything.

    Any other such character is spelled out, as `\\x1b`. To drop it could join the two halves of a
    secret, which masking would not have recognized.
    """
    shown = text[: limit + 1]
    if not shown.isprintable():
        shown = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in shown)
    return shown if len(shown) <= limit else f"{shown[:limit]}..."
