"""Schedules: transformations of the loop IR that make it fast."""
