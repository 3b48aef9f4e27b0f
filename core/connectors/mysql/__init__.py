"""Connects Dawnline to MySQL and MariaDB servers."""
