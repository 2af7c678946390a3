"""Users' source code: loading the operators in it, and finding the line to blame."""
