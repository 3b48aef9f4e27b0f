"""Finds the tables that a SQL script reads and writes. Call `script.read_lineage`, which imports sqlglot."""
