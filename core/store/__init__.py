"""The database: tables, migrations, queries, the lease and requests."""
