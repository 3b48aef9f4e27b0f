"""Connects to ClickHouse over HTTP, with its own driver, clickhouse-connect."""
