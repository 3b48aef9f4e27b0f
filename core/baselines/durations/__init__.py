"""Learns from past runs how long each instance will take. It is pure."""
