"""Computes forecasts from the data that it is given. It does no input or output."""
