"""Code that several connectors use."""
