"""Which tables a SQL script reads and writes. `script.read_lineage` is the way in, and imports sqlglot."""
