"""The built-in operators, one module a family. Every module here is loaded by the registry."""
