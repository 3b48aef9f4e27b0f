"""From stored state to forecasts, away from the threads that dispatch and draw."""
