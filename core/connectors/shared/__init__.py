"""Holds the code that several connectors use."""
