"""The connector for PostgreSQL servers."""
