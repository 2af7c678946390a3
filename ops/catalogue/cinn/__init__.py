"""The `cinn.*` operators."""
