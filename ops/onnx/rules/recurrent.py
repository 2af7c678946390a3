"""Recurrent layers."""

from collections.abc import Callable
from typing import Literal

from ....shapes import Size, require
from ...declaration.tensor import Tensor
from .declaring import Cube, Matrix, PositionVector, Positive, require_shape, rule

Direction = Literal["forward", "reverse", "bidirectional"]


def _recurrent_layer(gates: int) -> Callable[..., list[Tensor]]:
    def layer(
        x: Cube,
        w: Cube,
        r: Cube,
        bias: Matrix | None = None,
        sequence_lens: PositionVector | None = None,
        initial_h: Cube | None = None,
        *,
        hidden_size: Positive | None = None,
        direction: Direction = "forward",
        layout: bool = False,
    ) -> list[Tensor]:
        """The hidden state at every step, and at the last. With `layout`, the batch comes first."""
        steps, batch, features = x.shape[layout], x.shape[not layout], x.shape[2]
        ways = Size(1 + (direction == "bidirectional"))
        hidden = r.shape[2] if hidden_size is None else hidden_size
        require(hidden >= 1, "the hidden size must be >= 1")
        state = [batch, ways, hidden] if layout else [ways, batch, hidden]
        require_shape("W", w, [ways, gates * hidden, features])
        require_shape("R", r, [ways, gates * hidden, hidden])
        require_shape("B", bias, [ways, 2 * gates * hidden])
        require_shape("sequence_lens", sequence_lens, [batch])
        require_shape("initial_h", initial_h, state)
        return [x.like([batch, steps, ways, hidden] if layout else [steps, *state]), x.like(state)]

    return layer


rule("RNN")(_recurrent_layer(gates=1))
rule("GRU")(_recurrent_layer(gates=3))


@rule("LSTM")
def long_short_term_memory(
    x: Cube,
    w: Cube,
    r: Cube,
    bias: Matrix | None = None,
    sequence_lens: PositionVector | None = None,
    initial_h: Cube | None = None,
    initial_c: Cube | None = None,
    peepholes: Matrix | None = None,
    *,
    hidden_size: Positive | None = None,
    direction: Direction = "forward",
    layout: bool = False,
) -> list[Tensor]:
    """The hidden state at every step, and the last hidden state and cell."""
    attrs = {"hidden_size": hidden_size, "direction": direction, "layout": layout}
    every, last = _recurrent_layer(gates=4)(x, w, r, bias, sequence_lens, initial_h, **attrs)
    require_shape("initial_c", initial_c, last.shape)
    require_shape("P", peepholes, [w.shape[0], 3 * r.shape[2]])
    return [every, last, last]
