"""How references refuse a call. Rules and computes use nothing from here."""


def expect(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)
