"""Text that both the commands and the console show."""
