"""Checks the parts of a project's files and turns them into definitions."""
