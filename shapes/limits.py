"""The limits on what is accepted. Past them a call is refused at once."""

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1

MAX_RANK = 64  # NumPy's own limit
MAX_OUTPUTS = 4096
MAX_TEXT_LENGTH = 20_000
MAX_NESTING = 64
MAX_EXPONENT = 64
MAX_CONSTANT_BITS = 4096
