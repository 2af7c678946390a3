"""Proofs. `programs.prove` takes any program; `prover.prove_operator` feeds it an operator's."""
