project: starter
timezone: UTC  # schedules are read in this zone, such as Asia/Shanghai or Europe/Berlin

# A shell task fails at its first failed command, even in a pipeline such as `false | cat`.
strict_shell: true

# How many tasks may run at once. A node is in `default` unless it names another `pool`.
pools:
  default: 8

# Keep passwords out of this file: write "${env:NAME}", which is read when a task starts.
connections:
  warehouse: {type: duckdb, path: data/warehouse.duckdb}

# What is older is deleted. Without this, everything is kept.
retention: {logs: 30d, instances: 400d}
