"""The store holds all state. This package has its tables, migrations and queries, and the lease."""
