"""Connects Dawnline to this machine's files."""
