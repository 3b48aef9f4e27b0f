"""Defines the tasks that run a Python file."""
