"""The ways into TVM."""

import os
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, te, tirx, topi
from tvm.relax import op as R

os.environ["TVM_NUM_THREADS"] = "1"

# The search builds thousands of kernels, unoptimised. A script confirms with TVM's defaults.
IS_SEARCH = __name__ != "__main__"
TARGET = tvm.target.Target({"kind": "llvm", "opt-level": 0} if IS_SEARCH else "llvm")
BUILDS: dict[int, Any] = {}
ARRAYS: dict[str, Any] = {}


def build(module: Any) -> Any:
    """Calls that differ only in their values, or in symbolic sizes, share a build."""
    if (key := tvm_ffi.structural_hash(module)) not in BUILDS:
        if len(BUILDS) > 100:
            BUILDS.clear()
        with tvm.transform.PassContext(config={"tirx.disable_assert": IS_SEARCH}):
            BUILDS[key] = tvm.compile(module, target=TARGET)
    return BUILDS[key]


def listed(result: Any) -> list[Any]:
    return [result] if hasattr(result, "shape") else list(result)


def declare(make: Any, inputs: Any, symbols: Any) -> list[Any]:
    ARRAYS.update({f"input{position}": array for position, array in enumerate(inputs)})
    shapes = [[symbols.get(x, x) for x in array.shape] for array in inputs]
    return list(map(make, ARRAYS, shapes, (array.dtype.name for array in inputs)))


def symbols_for(inputs: Any, dtype: str, but: int | None = None) -> dict[int, Any]:
    """Sizes that are equal share a symbol."""
    sizes = dict.fromkeys(size for array in inputs for size in array.shape if size != but)
    return {size: tirx.Var(f"n{position}", dtype) for position, size in enumerate(sizes)}


def evaluated(shape: Any, symbols: Any) -> list[int | None]:
    analyzer = tvm.sym.Analyzer()
    for size, symbol in symbols.items():
        analyzer.bind(symbol, tirx.const(size, symbol.ty))
    sizes = map(analyzer.simplify, shape)
    return [size.value if isinstance(size, tirx.IntImm) else None for size in sizes]


def constant(tensor: Any, dtype: str | None = None) -> Any:
    """Returns the value of a scalar input, where TVM wants it at compile time."""
    if (array := ARRAYS[tensor.name]).ndim:
        raise NotImplementedError("a constant has no axes")
    return tirx.const(array.astype(dtype or array.dtype).item(), dtype or array.dtype.name)


def trace(call: Any, inputs: Any, attrs: Any, symbols: Any) -> Any:
    tensors = declare(lambda name, *type_: te.placeholder(*type_, name), inputs, symbols)
    results = listed(call(*tensors, **attrs))
    return [*tensors, *results], [(evaluated(x.shape, symbols), str(x.dtype)) for x in results]


def run_topi(call: Any, inputs: Any, attrs: Any, allocate: Any, symbols: Any) -> Any:
    tensors, types = trace(call, inputs, attrs, symbols)
    outputs = [allocate(*type_) for type_ in types]
    build(te.create_prim_func(tensors))(*map(tvm.runtime.from_dlpack, [*inputs, *outputs]))
    return outputs


def topi_kernel(call: Any, inputs: Any, attrs: Any, allocate: Any) -> Any:
    return run_topi(call, inputs, attrs, allocate, {})


def topi_shapes(call: Any, inputs: Any, attrs: Any) -> Any:
    return trace(call, inputs, attrs, {})[1]


def symbolic_topi_kernel(call: Any, inputs: Any, attrs: Any, allocate: Any) -> Any:
    # topi broadcasts only a size that is 1 at compile time.
    return run_topi(call, inputs, attrs, allocate, symbols_for(inputs, "int32", but=1))


def symbolic_topi_function(call: Any, inputs: Any, attrs: Any, dtype: str) -> Any:
    return te.create_prim_func(trace(call, inputs, attrs, symbols_for(inputs, dtype, but=1))[0])


def symbolic_topi_shapes(call: Any, inputs: Any, attrs: Any) -> Any:
    return trace(call, inputs, attrs, symbols_for(inputs, "int32", but=1))[1]


def graph(call: Any, inputs: Any, attrs: Any, symbols: Any) -> Any:
    tensors = declare(
        lambda name, *type_: relax.Var(name, relax.TensorType(*type_)), inputs, symbols
    )
    builder = relax.BlockBuilder()
    with builder.function("main", tensors):
        builder.emit_func_output(result := builder.emit(call(*tensors, **attrs)))
    types = getattr(result.ty, "fields", [result.ty])
    shapes = [evaluated(x.shape.values, symbols) if x.shape is not None else None for x in types]
    return builder.get(), [(shape, str(x.dtype)) for shape, x in zip(shapes, types, strict=True)]


def symbolic_graph(call: Any, inputs: Any, attrs: Any) -> Any:
    """A size of 1 is symbolic too, unless Relax then cannot tell the shape of the result."""
    module, types = graph(call, inputs, attrs, symbols_for(inputs, "int64"))
    if all(shape is not None for shape, _ in types):
        return module, types
    return graph(call, inputs, attrs, symbols_for(inputs, "int64", but=1))


def run_relax(module: Any, inputs: Any, allocate: Any) -> Any:
    def guarded(_storage: Any, _offset: int, shape: Any, dtype: Any, *_: Any) -> Any:
        return tvm.runtime.from_dlpack(allocate(shape, str(dtype)))

    tvm.register_global_func("vm.builtin.alloc_tensor", guarded, override=True)
    machine = relax.VirtualMachine(build(module), tvm.cpu())
    return [x.numpy() for x in listed(machine["main"](*map(tvm.runtime.from_dlpack, inputs)))]


def relax_kernel(call: Any, inputs: Any, attrs: Any, allocate: Any) -> Any:
    return run_relax(graph(call, inputs, attrs, {})[0], inputs, allocate)


def relax_shapes(call: Any, inputs: Any, attrs: Any) -> Any:
    return graph(call, inputs, attrs, {})[1]


def symbolic_relax_kernel(call: Any, inputs: Any, attrs: Any, allocate: Any) -> Any:
    return run_relax(symbolic_graph(call, inputs, attrs)[0], inputs, allocate)


def symbolic_relax_shapes(call: Any, inputs: Any, attrs: Any) -> Any:
    return symbolic_graph(call, inputs, attrs)[1]


def tuples_last(indices: Any) -> Any:
    """Relax has the coordinates of an index along the last axis, and topi along the first."""
    return R.permute_dims(indices, [*range(1, indices.ty.ndim), 0])


def alignment(*is_right: bool) -> str:
    return "_".join("RIGHT" if flag else "LEFT" for flag in is_right)


def stft(data: Any, window: Any, n_fft: int, hop: Any, length: Any, *flags: bool) -> Any:
    """topi is told the shape of its output, and the defaults."""
    hop, length = hop or n_fft // 4, length or n_fft
    rows = n_fft // 2 + 1 if flags[1] else n_fft
    shape = [data.shape[0], rows, (data.shape[1] - n_fft) // hop + 1, 2]
    return topi.stft(data, n_fft, hop, length, window, *flags, shape)


def spatial(module: Any, name: str, x: Any, *arguments: Any, **keywords: Any) -> Any:
    """Calls the function for the number of spatial axes that `x` has."""
    rank = x.ndim if isinstance(x, te.Tensor) else x.ty.ndim
    if not 3 <= rank <= 5:
        raise NotImplementedError("there is no function for this rank")
    return getattr(module, name.format(rank - 2))(x, *arguments, **keywords)


def channels_first(x: Any) -> str:
    return "NC" + "DHW"[5 - x.ndim :]


def conv_transpose(x: Any, w: Any, strides: Any, pads: Any, extras: Any, *more: Any) -> Any:
    """topi takes no dilation, so Relax dilates the weights first, as this does."""
    dilations, groups = more
    w = topi.nn.dilate(w, [1, 1, *dilations]) if max(dilations) > 1 else w
    name = "group_conv{}d_transpose_" + channels_first(x).lower()
    return spatial(topi.nn, name, x, w, strides, pads, x.dtype, extras, groups)


def adaptive_pool(x: Any, sizes: Any) -> Any:
    name = "adaptive_pool" if x.ndim == 4 else "adaptive_pool{}d"
    return spatial(topi.nn, name, x, sizes, "avg")
