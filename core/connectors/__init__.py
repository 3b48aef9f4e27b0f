"""Holds one folder for each type of connection. Each folder's `connector.py` says what it supports."""
