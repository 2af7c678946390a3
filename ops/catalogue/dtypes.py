"""The dtypes of TVM's operators: the usual groups, and bfloat16 wherever there are floats."""

from typing import Annotated

from ... import shapes
from .. import DTypeOf, Input, Tensor

FLOAT = shapes.FLOAT + shapes.BFLOAT16
NUMERIC = shapes.INTEGER + FLOAT
ANY = shapes.BOOL + NUMERIC

AnyTensor = Annotated[Tensor, Input(ANY)]
AnyDType = Annotated[shapes.DType, DTypeOf(ANY)]
