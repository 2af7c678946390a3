"""The front end for TVM: a PrimFunc as a `Program`, proved against an operator's rule."""
