"""Reads users' files into the model, and reports their mistakes."""
