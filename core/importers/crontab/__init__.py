"""Imports a crontab."""
