"""Delivers the alert messages in the outbox to their channels."""
