"""Builds the JSON Schema of project files, which editors use to complete and check them."""
