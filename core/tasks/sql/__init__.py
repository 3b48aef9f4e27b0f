"""Tasks that run a SQL script."""
