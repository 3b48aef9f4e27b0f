"""Defines the tasks that run a SQL script."""
