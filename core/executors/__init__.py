"""Executors run attempts. Each type has a folder here, and a line in `interfaces.executor.EXECUTORS`."""
