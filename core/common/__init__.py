"""Provides small tools that every layer may use, such as the clock, errors, durations and names."""
