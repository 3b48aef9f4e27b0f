"""The commands and the console reach everything else through this package."""
