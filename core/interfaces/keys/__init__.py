"""Provides the building blocks with which task kinds and connectors declare their keys."""
