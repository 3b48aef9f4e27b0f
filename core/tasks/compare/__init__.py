"""Tells whether two tables hold the same data.

Each side is read into one temporary DuckDB, the scratch database, so the same rules apply to every side.
"""
