"""The connector for SFTP servers."""
