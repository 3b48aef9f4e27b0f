"""The keys that project files may have, and their kinds of value. Connections have `connection_keys`."""
