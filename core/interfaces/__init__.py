"""Defines what a task kind, a connector, a SQL dialect and an executor must provide, and their registry."""
