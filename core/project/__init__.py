"""The files that users write, read into validated definitions."""
