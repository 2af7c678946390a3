"""The ways in which a call is refused."""


class ShapeError(ValueError):
    """A call is invalid: for its shapes, dtypes, attributes or values."""

    def __init__(self, message: str, requirement: str | None = None) -> None:
        super().__init__(message)
        self.requirement = requirement
        """The message template of the requirement that failed, which identifies it."""

    def within(self, origin: str) -> "ShapeError":
        """Returns the same refusal, naming the operator or node that made it."""
        return type(self)(f"{origin}: {self}", self.requirement)


class Undecided(ShapeError):
    """The rank of an output depends on a size that is not known."""


class SymbolicBranch(TypeError):
    """A rule used a symbolic size where Python needs a plain value. This is its author's error."""
