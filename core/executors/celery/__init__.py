"""The `celery` executor: it sends attempts to workers on any machine."""
