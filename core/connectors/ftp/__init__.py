"""Connects Dawnline to FTP servers."""
