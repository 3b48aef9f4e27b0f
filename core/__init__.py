"""Everything but the front ends."""
