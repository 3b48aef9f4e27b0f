"""Declares the keys that project files may have. Task kinds and connectors declare their own."""
