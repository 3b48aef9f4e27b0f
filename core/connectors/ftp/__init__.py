"""The connector for FTP servers."""
