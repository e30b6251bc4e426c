"""What can be told about a project from its files: its mistakes, and a picture of its states."""
