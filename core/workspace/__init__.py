"""The one door for both front ends: read models and operations."""
