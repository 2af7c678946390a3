"""The `paddle.*` operators."""
