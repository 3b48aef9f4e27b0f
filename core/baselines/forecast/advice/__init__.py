"""Finds the actions that would make a promise finish sooner, and tries each one in the forecast."""
