"""Measuring the checks themselves, by how many planted mistakes they catch."""
