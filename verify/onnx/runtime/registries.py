"""What onnxruntime's registries say of the operators that it adds to ONNX.

Run as a module, it prints `ops/onnx/runtime_schemas.toml`, which spares inference the runtime.
"""

from collections import defaultdict
from functools import cache
from typing import Any

from onnx import defs

from ....ops.onnx.schemas import ARITIES, qualified

_HEADER = """\
# The signatures of the operators that onnxruntime adds to ONNX and runs on the CPU.
# `?` marks what is optional, `*` what is variadic and `!` a required attribute.
# Written by: python -m shapeproof.verify.onnx.runtime.registries
"""


@cache
def kernels() -> dict[str, list[Any]]:
    """Returns the CPU kernels that ONNX's default domain has no schema for, by operator."""
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    found = defaultdict(list)
    for kernel in get_all_opkernel_def():
        is_added = kernel.domain or not defs.has(kernel.op_name, kernel.version_range[0])
        if kernel.provider == "CPUExecutionProvider" and is_added:
            found[qualified(kernel.domain, kernel.op_name)].append(kernel)
    return dict(sorted(found.items()))


@cache
def schemas() -> dict[str, Any]:
    """Returns the first schema of each operator that has such a kernel, outside `ai.onnx.ml`."""
    from onnxruntime.capi._pybind_state import get_all_operator_schema

    every = sorted(get_all_operator_schema(), key=lambda schema: -schema.since_version)
    found = {qualified(x.domain, x.name): x for x in every if x.domain != defs.ONNX_ML_DOMAIN}
    return {op_type: found[op_type] for op_type in kernels() if op_type in found}


def table() -> str:
    return "\n".join([_HEADER, *(_entry(*named) for named in schemas().items())])


def _entry(op_type: str, schema: Any) -> str:
    marks = {str(option): mark for mark, option in ARITIES.items()}
    fields = {
        side: [f"{x.name}{marks[str(x.option)]}:{x.typeStr}" for x in getattr(schema, side)]
        for side in ("inputs", "outputs")
    }
    fields["types"] = [
        f"{x.type_param_str}:{','.join(_element_types(x.allowed_type_strs))}"
        for x in schema.type_constraints
    ]
    attributes = sorted(schema.attributes.items())
    fields["attributes"] = [f"{name}{'!' * x.required}:{x.type.name}" for name, x in attributes]
    rows = (f'{name} = "{" ".join(entries)}"\n' for name, entries in fields.items())
    return f'["{op_type}"]\n{"".join(rows)}'


def _element_types(types: list[str]) -> list[str]:
    """Inference takes a sparse tensor for a dense one."""
    tensors = (x.removeprefix("sparse_") for x in types)
    return sorted({x[len("tensor(") : -1] for x in tensors if x.startswith("tensor(")})


if __name__ == "__main__":
    print(table(), end="")
