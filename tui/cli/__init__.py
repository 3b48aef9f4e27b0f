"""This package holds the commands. Each imports what it needs only when it runs, so it starts quickly."""
