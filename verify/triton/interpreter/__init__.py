"""Unmodified launchers, run in Triton's interpreter on watched memory and without a GPU."""
