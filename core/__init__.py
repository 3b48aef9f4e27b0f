"""This package holds everything except the commands and the console."""
