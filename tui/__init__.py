"""The front ends: commands and the console."""
