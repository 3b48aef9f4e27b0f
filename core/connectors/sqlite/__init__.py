"""Connects Dawnline to SQLite files."""
