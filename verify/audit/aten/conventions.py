"""What PyTorch intends, though a route then answers otherwise than the CPU."""

import re
from math import prod

from ...pytorch.arguments import Arguments

NO_META = "it has no meta kernel"
NO_SYMBOLS = "its meta kernel is for fixed sizes only"
NEEDS_ELEMENTS = "its result depends on the elements, which meta and fake tensors lack"
REFUSES_ELEMENTS = "the kernel refuses some elements, which meta and fake tensors lack"
LACKS_DTYPE = "the CPU lacks a dtype that another device may have"
ANY_DEVICE = "a meta tensor stands for any device, so only a fake one must answer as the CPU does"
TRUSTS_CALLER = "it is internal, and trusts its caller's sizes and indices"
TRUSTS_MEMORY = "it reaches into memory as it is told to"
MASKED = "an output that the mask turns off may be anything"
MAY_ALIAS = "a composite overload may or may not return a view"

_OF_ROUTES = {
    NEEDS_ELEMENTS: r"DataDependent|DynamicOutputShape|data.(in)?dependent|out of meta tensor"
    r"|cannot be called on meta|register_meta function for torch.nonzero|without output_size"
    r"|has no data|Cannot access data pointer|data is not allocated|PendingUnbacked",
    NO_META: r"UnsupportedOperator|no fake impl|'Meta' backend|with Meta tensors|DispatchStub"
    r"|device type:? meta|not (supported|implemented) (on|for) meta",
    NO_SYMBOLS: r"symbolic sizes/strides|only concrete integers|isIntList"
    r"|modify sizes for customized",
}
_OF_KERNELS = {
    LACKS_DTYPE: r"not implemented for|[Uu]nsupported (input |d?)type|not supported on CPU"
    r"|MKL|CUDA|[Ll]ow precision dtypes",
    REFUSES_ELEMENTS: r"singular|positive.definite|converge|ZeroDivision"
    r"|index.*out of (bounds|range)|[Tt]arget.*out of|invalid (max )?index"
    r"|probability|elements of (input|target)",
}
_RIGHT_REFUSALS = re.compile("reduce argument must|safely cast|without overflow")
_BY_DEVICE = re.compile("batch_norm|instance_norm|embedding_bag|log_sigmoid|attention|layer_norm")
_UNCHECKED = re.compile("as_strided|unsafe|^set_?$|empty_strided|_reshape_alias")


def of_route(refusal: str) -> str:
    return next((x for x, pattern in _OF_ROUTES.items() if re.search(pattern, refusal)), "")


def of_kernel(refusal: str) -> str:
    return next((x for x, pattern in _OF_KERNELS.items() if re.search(pattern, refusal)), "")


def is_right_to_refuse(refusal: str, arguments: Arguments) -> bool:
    """Whether the route refuses an option or a number that the CPU merely forgets to check."""
    is_negative = (
        "negative dimension" in refusal and min(arguments.integers.values(), default=0) < 0
    )
    return is_negative or bool(_RIGHT_REFUSALS.search(refusal))


def is_misuse(name: str, arguments: Arguments) -> bool:
    """Whether the manual rules the call out, though the kernel leaves the check to its callers."""
    enums = (x for key, x in arguments.integers.items() if re.search("mode$|^reduction$", key))
    shapes = {x.shape for key, x in arguments.operands.items() if key in ("self", "target")}
    is_unmatched = name.startswith("binary_cross_entropy") and len(shapes) > 1
    is_misstated = name == "repeat_interleave" and arguments.is_empty and arguments.integers
    is_stated_twice = {"lengths", "offsets"} <= arguments.operands.keys()
    given = arguments.operands.get("input")
    is_lone = "batch_norm" in name and given and prod(given.shape[:1] + given.shape[2:]) == 1
    is_wrong = is_unmatched or is_misstated or is_stated_twice or is_lone
    return bool(is_wrong) or any(number not in range(3) for number in enums)


def depends_on_device(name: str, fact: str) -> bool:
    return fact == "aliasing" or bool(_BY_DEVICE.search(name))


def is_unchecked(name: str) -> bool:
    return bool(_UNCHECKED.search(name))
