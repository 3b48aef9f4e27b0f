"""Pure: instance states, readiness, order and reasons for waiting."""
