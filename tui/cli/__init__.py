"""This package holds the commands. To start quickly, each command imports what it needs only when it runs."""
