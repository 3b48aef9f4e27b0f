"""Reads past runs that another scheduler has exported."""
