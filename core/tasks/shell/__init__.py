"""Defines the tasks that run a shell command."""
