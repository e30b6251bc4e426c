"""Help with one object in a cluster: why it is where it is, and how to let go of it."""
