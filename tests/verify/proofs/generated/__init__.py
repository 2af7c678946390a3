"""Random operators, right and wrong, and an oracle that holds the prover to its verdicts.

An operator is generated as source text. The toolkit runs that text on symbols, and the oracle runs
the same text on plain integers, with a vocabulary of its own.
"""
