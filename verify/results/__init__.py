"""The records that a check leaves: descriptions, counterexamples and replay files."""
