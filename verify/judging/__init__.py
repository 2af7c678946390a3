"""Deciding, from what each implementation did with a call, whether one of them is at fault."""
