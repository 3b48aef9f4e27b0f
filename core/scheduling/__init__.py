"""Plans each day's instances and decides what starts next. It does no input or output."""
