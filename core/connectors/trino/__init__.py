"""Connects to Trino, and through it to Iceberg, Delta Lake and its other catalogs."""
