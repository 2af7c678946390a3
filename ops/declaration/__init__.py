"""Declaring an operator: its signature, its three statements and its laws."""
