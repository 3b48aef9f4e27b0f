"""Sets how large a project may be. Each limit is far above real use. docs/project-files.md lists them."""

MEGABYTE = 2**20

YAML_BYTES = 32 * MEGABYTE
SCRIPT_BYTES = 8 * MEGABYTE
DEPLOYED_FOLDER_BYTES = 256 * MEGABYTE
HISTORY_BYTES = 256 * MEGABYTE

YAML_DEPTH = 100
YAML_VALUES = 1_000_000  # keys, values, lists and mappings, as written in one file
# These limit the same file after its aliases or its `defaults` are expanded.
EXPANDED_VALUES = 5_000_000
EXPANDED_CHARACTERS = 250_000_000

PARAMETER_CHARACTERS = 1_000_000  # of one value, with the names in it filled in
# Linux limits the arguments and the environment of a new process: 128 KiB for each, and 2 MiB in total.
# Our total is a little lower, to leave room for the engine's own environment.
PROCESS_VALUE_BYTES = 128 * 1024 - 1  # of one argument, or of one NAME=value
PROCESS_TOTAL_BYTES = 2_000_000

INSTANCES_A_DAY = 1_000_000
EDGES_A_DAY = 5_000_000
LOOP_EDGES = 1_000_000  # edges followed to prove that a loop with a future range is not a cycle
BACKFILL_DAYS = 3660
LOOP_ITEMS = 10_000
RESULT_VALUES = 10_000  # of one attempt
RESULT_BYTES = MEGABYTE

TRIGGER_KEY_CHARACTERS = 200
TRIGGER_PARAMS_BYTES = 500_000  # of all the values that one trigger gives
# docs/triggers.md lists these limits of the webhook. The rates and the open runs count for each node.
WEBHOOK_BODY_BYTES = 64 * 1024
WEBHOOK_BURST = 400
WEBHOOK_TRIGGERS_A_SECOND = 10
WEBHOOK_READS_A_SECOND = 50
WEBHOOK_OPEN_RUNS = 250
WEBHOOK_CONNECTIONS = 500
WEBHOOK_IDLE_SECONDS = 30
WEBHOOK_WAIT_SECONDS = 10  # for a body, and for an engine

CACHE_BYTES = 256 * MEGABYTE  # of the user's cache folder, for all projects together
CACHE_FILES = 200

MISTAKES = 20_000  # The check of a project stops when it has found this many.
