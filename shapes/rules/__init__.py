"""The language in which shape rules are written: sizes, conditions, requirements and axes."""
