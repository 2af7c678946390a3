"""Integer expressions on SymPy: nodes, evaluation, simplification, parsing and the Z3 bridge."""
