"""Holds the base classes of the connectors for warehouses, such as Trino."""
