"""Runs attempts that are claimed in a shared database, so that an engine on any machine can adopt them."""
