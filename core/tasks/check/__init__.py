"""Checks: what one waits for, and probing it."""
