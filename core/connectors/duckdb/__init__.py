"""Connects Dawnline to DuckDB files."""
