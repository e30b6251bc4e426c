"""The machines that an object manages over SSH: which they are, and what became of each."""
