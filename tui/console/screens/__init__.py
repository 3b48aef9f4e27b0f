"""This package holds the console's pages and dialogs. None of them imports the app."""
