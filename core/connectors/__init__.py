"""One folder for each type of connection."""
