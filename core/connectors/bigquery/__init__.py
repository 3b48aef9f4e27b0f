"""Connects to Google BigQuery."""
