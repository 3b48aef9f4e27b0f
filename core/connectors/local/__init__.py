"""The connector for this machine's files."""
