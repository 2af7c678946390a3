"""The dtypes of Paddle's and CINN's operators, which have no narrow or unsigned ones."""

from typing import Annotated

from ....shapes.dtypes import BOOL, DType
from ... import Input, Tensor

FLOAT = (DType("float32"), DType("float64"))
INTEGER = (DType("int32"), DType("int64"))
NUMERIC = INTEGER + FLOAT
ANY = BOOL + NUMERIC

Floats = Annotated[Tensor, Input(FLOAT)]
Numbers = Annotated[Tensor, Input(NUMERIC)]
Elements = Annotated[Tensor, Input(ANY)]
Positions = Annotated[Tensor, Input(INTEGER, positions=True)]
LikeX = Annotated[Tensor, Input(like="x")]
