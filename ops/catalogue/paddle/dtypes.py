"""The dtypes of Paddle's and CINN's operators, which have no narrow or unsigned ones."""

from typing import Annotated

from ....shapes.dtypes import BOOL, as_dtype
from ... import Input, Tensor

FLOAT = (as_dtype("float32"), as_dtype("float64"))
INTEGER = (as_dtype("int32"), as_dtype("int64"))
NUMERIC = INTEGER + FLOAT
ANY = BOOL + NUMERIC

Floats = Annotated[Tensor, Input(FLOAT)]
Numbers = Annotated[Tensor, Input(NUMERIC)]
Elements = Annotated[Tensor, Input(ANY)]
Positions = Annotated[Tensor, Input(INTEGER, positions=True)]
LikeX = Annotated[Tensor, Input(like="x")]
