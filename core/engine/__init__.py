"""The engine starts attempts, records how they end, and applies requests. Its loop is in engine.py."""
