"""Imports a DataWorks export in the FlowSpec format."""
