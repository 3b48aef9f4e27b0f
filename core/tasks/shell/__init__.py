"""Tasks that run a shell command."""
