"""The `local` executor: it runs attempts as processes on the machine of the engine."""
