"""Watches the baselines beside the engine: keeps their records and events, and writes alerts."""
