"""Pure: a day's instances, their parameter values and their parents."""
