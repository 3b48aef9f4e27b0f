"""Tells whether two tables agree. Values meet in one engine, the workbench, wherever they came from."""
