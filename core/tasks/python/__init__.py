"""Tasks that run a Python file."""
