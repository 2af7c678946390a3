"""Fuzzing: drawing calls and data, running kernels in isolation, and shrinking what fails."""
