"""What to do about an object and what to write after a run. No I/O and no clock."""
