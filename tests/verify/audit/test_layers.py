"""The references of the layers that the audit of TVM brings, against PyTorch's."""

import numpy as np
import pytest

from shapeproof import verify
from shapeproof.verify.audit.targets import layers

X = np.random.default_rng(0).normal(size=(2, 4, 7, 6))
W = np.random.default_rng(1).normal(size=(4, 2, 3, 2))
WINDOW = {"strides": [2, 3], "pads": [1, 0, 1, 0], "dilations": [2, 1]}
POOL = {"kernel": [3, 2], **WINDOW, "ceil_mode": True}
CALLS = {
    layers.conv: (
        [X, W],
        {**WINDOW, "groups": 2},
        lambda nn, x, w: nn.conv2d(x, w, None, [2, 3], [1, 0], [2, 1], 2),
    ),
    layers.conv_transpose: (
        [X, W],
        {**WINDOW, "groups": 2, "extras": [1, 2]},
        lambda nn, x, w: nn.conv_transpose2d(x, w, None, [2, 3], [1, 0], [1, 2], 2, [2, 1]),
    ),
    layers.max_pool: (
        [X],
        POOL,
        lambda nn, x: nn.max_pool2d(x, [3, 2], [2, 3], [1, 0], [2, 1], True),
    ),
    layers.avg_pool: (
        [X[:, :, :6]],
        {**POOL, "dilations": [1, 1], "count_include_pad": True},
        lambda nn, x: nn.avg_pool2d(x, [3, 2], [2, 3], [1, 0], True, True),
    ),
    layers.adaptive_avg_pool: (
        [X],
        {"sizes": [3, 4]},
        lambda nn, x: nn.adaptive_avg_pool2d(x, [3, 4]),
    ),
}


@pytest.mark.parametrize("operator", CALLS, ids=lambda operator: operator.name)
def test_a_layer_agrees_with_pytorch(operator):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    inputs, attrs, theirs = CALLS[operator]
    wanted = theirs(torch.nn.functional, *map(torch.tensor, inputs))
    np.testing.assert_allclose(operator.statements.reference(*inputs, **attrs), wanted, atol=1e-12)
    verify.replay(operator, *inputs, **attrs)
