"""Reads a project's files into definitions, and reports the mistakes in them."""
