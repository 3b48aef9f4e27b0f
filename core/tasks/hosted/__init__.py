"""Runs the task of a node that has `runs_on`. The attempt's process on this machine only watches it."""
