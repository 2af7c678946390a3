"""Correct launchers. CASES has the types and the options of each."""

from . import movements, products, reductions, tilings

CASES = movements.CASES | products.CASES | reductions.CASES | tilings.CASES
