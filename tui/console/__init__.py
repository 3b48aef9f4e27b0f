"""This package is the full-screen console."""
