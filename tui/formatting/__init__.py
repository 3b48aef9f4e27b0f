"""This package makes the text that both the commands and the console show."""
