"""Holds subclasses of sqlglot's dialects, which add the syntax that its parsers lack."""
