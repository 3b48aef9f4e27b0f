"""Holds one folder for each task kind, and the code that they share."""
