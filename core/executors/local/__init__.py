"""Runs attempts as processes on this machine."""
