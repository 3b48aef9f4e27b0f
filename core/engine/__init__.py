"""Runs the loop that joins planning, dispatch, the store and an executor."""
