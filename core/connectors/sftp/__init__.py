"""Connects Dawnline to SFTP servers."""
