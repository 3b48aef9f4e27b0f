"""What an attempt does."""
