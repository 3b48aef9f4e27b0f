"""Defines the tasks that wait until a file, a partition, a query or a stream is ready."""
