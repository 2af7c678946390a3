"""Correct launchers. CASES in each module has their types and options."""
