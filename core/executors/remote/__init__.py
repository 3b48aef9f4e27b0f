"""Running attempts for a shared database, on any machine."""
