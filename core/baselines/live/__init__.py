"""Reads the stored state, and turns it into forecasts and records."""
