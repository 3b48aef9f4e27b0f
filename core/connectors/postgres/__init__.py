"""Connects Dawnline to PostgreSQL servers."""
