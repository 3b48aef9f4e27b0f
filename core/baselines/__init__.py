"""Pure: promises, their scope, latest times, the forecast, the key path and events."""
