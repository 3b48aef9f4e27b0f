"""The JSON Schema of project files, with which editors complete and check them."""
