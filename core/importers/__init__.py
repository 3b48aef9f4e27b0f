"""Turns the jobs and the history of another scheduler into Dawnline's."""
