"""Tensor expressions: the language in which computes are written, traced into the loop IR."""
