import mockframe  # noqa: F401
import numpy as np


def kernel(call, inputs, attrs):
    return [np.asarray(call(*inputs, **attrs))]


def buffered(call, inputs, attrs, allocate):
    return [call(*inputs, **attrs)(allocate)]


def inference(call, inputs, attrs):
    return [(call(*(list(tensor.shape) for tensor in inputs), **attrs), None)]


def other_inference(call, inputs, attrs):
    return inference(call, inputs, attrs)


def shape_function(call, inputs, attrs):
    return inference(call, inputs, attrs)
