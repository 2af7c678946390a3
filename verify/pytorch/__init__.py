"""Checking a PyTorch operator or function as it is. PyTorch is imported only when one is given."""
