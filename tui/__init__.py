"""This package holds the two front ends: the commands and the console."""
