"""Connects to Snowflake."""
