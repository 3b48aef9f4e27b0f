"""Splits SQL, fills in its parameters and finds its tables."""
