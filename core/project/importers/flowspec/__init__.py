"""Importing a DataWorks export in FlowSpec."""
