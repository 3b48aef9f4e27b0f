"""Forecasts whether each promise will be kept, and tells people when it will not."""
