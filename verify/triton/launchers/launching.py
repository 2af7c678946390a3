"""What stands for the launch of a kernel."""

from typing import Any

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.tools.tensor_descriptor import TensorDescriptor

from ....shapes import Size
from ....shapes.rules.size import all_of, any_of
from ....shapes.symbolic.nodes import TRUE
from ...exploration.approximations import SymbolicFloat
from ...exploration.integers import SymbolicInt, untraced
from ..traces import Descriptor, Launch, Real
from .failures import launch_may_fail
from .hardware import Compiled
from .paths import Site, abandon, path, require, size
from .pruning import pruned
from .tensors import unwrapped
from .views import View, views_in

_GRID_LIMITS = (2**31 - 1, 65535, 65535)


def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **options: Any) -> Any:
    """Stands for `JITFunction.run`. Options such as `num_warps` do not change what is accessed."""
    own = {name: x for name, x in options.items() if name in kernel.arg_names}
    bound = kernel.signature.bind(*args, **own)
    bound.apply_defaults()
    for hook in kernel.pre_run_hooks:
        hook(*args, **options)
    launch_may_fail()
    if not warmup:
        _launch(kernel, grid(dict(bound.arguments)) if callable(grid) else grid, bound.arguments)
    fixed = {x.name: bound.arguments[x.name] for x in kernel.params if x.is_constexpr}

    def relaunch(grid: Any, given: tuple[Any, ...]) -> None:
        _launch(kernel, grid, dict(zip(kernel.arg_names, given, strict=True)) | fixed)

    return Compiled(relaunch)


@untraced
def _launch(kernel: Any, grid: Any, arguments: dict[str, Any]) -> None:
    here, given = path(), unwrapped(dict(arguments))
    extents = [*(size(x) for x in unwrapped(list(grid))[:3]), Size(1), Size(1)][:3]
    bases = [unwrapped(x.base) for x in given.values() if isinstance(x, TensorDescriptor)]
    views = [*views_in(given), *bases]
    _resolve_copies(views)
    recorded = tuple((name, _recorded(value)) for name, value in given.items())
    x, y, z = (extent.expression for extent in extents)
    # A grid with no programs is not launched, so its other extents need only be C's ints.
    fits = all_of(x <= limit for x, limit in zip(extents, _GRID_LIMITS, strict=True))
    is_idle = any_of(x <= 0 for x in extents) & all_of(x <= _GRID_LIMITS[0] for x in extents)
    is_plain = all(x.value == 1 for x in extents[1:])
    enforced = fits if is_plain else (extents[0] <= _GRID_LIMITS[0]) & (fits | is_idle)
    if not here.is_tuning:
        require(enforced, "the grid is too large")
    launch = Launch(kernel, (x, y, z), recorded, here.place, here.origins)
    here.sites.append(Site([launch], facts=[enforced.expression if here.is_tuning else TRUE]))
    for view in views:
        view.storage.change(view.storage.values)  # the prover knows which are stored to


def _resolve_copies(views: list[View]) -> None:
    """Decides whether `x.contiguous()` is `x`, if the kernel gets both or two such."""
    storages = list(dict.fromkeys(view.storage for view in views))
    roots = [(x.original.storage if x.original else x) for x in storages]
    for storage, root in zip(storages, roots, strict=True):
        if (original := storage.original) is not None and roots.count(root) > 1:
            storage.original = None
            if original.is_contiguous():
                storage.memory, storage.start = root.memory, original.layout.offset


def _recorded(value: Any) -> Any:
    kind = type(value)
    if kind is View:
        return value.record()
    if kind is SymbolicInt:
        return size(value).expression
    if kind is SymbolicFloat:
        return Real()
    if isinstance(value, TensorDescriptor):
        lists = (value.shape, value.strides, value.block_shape)
        shape, strides, block = (tuple(size(x).expression for x in given) for given in lists)
        return Descriptor(unwrapped(value.base).record(), shape, strides, block)
    if isinstance(value, tuple):
        entries = [_recorded(unwrapped(entry)) for entry in value]
        return value._make(entries) if hasattr(value, "_make") else tuple(entries)
    if kind.__name__ == "constexpr" and type(value.value) is SymbolicInt:
        abandon("cannot follow a size inside `tl.constexpr`")
    if hasattr(value, "data_ptr"):
        abandon(f"a {kind.__name__} as a kernel's argument is not modelled")
    return value


def check_descriptor(descriptor: TensorDescriptor) -> None:
    """Stands for its constructor's assertions, each of which would otherwise cost a path."""
    base, shape, strides = descriptor.base, descriptor.shape, descriptor.strides
    addresses = [size(base.data_ptr()), *(size(x) * base.element_size() for x in strides[:-1])]
    is_valid = all_of([*(x % 16 == 0 for x in addresses), *(size(x) > 0 for x in shape)])
    require(0 < len(shape) == len(strides) <= 5, "a descriptor has another rank", AssertionError)
    require(is_valid & (size(strides[-1]) == 1), "TMA cannot describe the tensor", AssertionError)


def autotune(tuner: Autotuner, *args: Any, **options: Any) -> Any:
    """Stands for `Autotuner.run`. The configs share a path, since any of them may be the best."""
    here, named = path(), dict(zip(tuner.arg_names, args, strict=False))
    launch_may_fail()
    configs = tuner.configs
    if len(configs) > 1 and tuner.early_config_prune:
        configs = pruned(tuner, named, options)
    site, start = Site([], []), len(here.sites)
    was_tuning, here.is_tuning = here.is_tuning, True
    seen = []
    try:
        for config in configs:
            if config not in tuner.configs:
                abandon("cannot follow a config that `early_config_prune` makes")
            given = {**options, **config.all_kwargs()}
            key = {name: x for name, x in config.all_kwargs().items() if name in tuner.arg_names}
            if (key, config.pre_hook) in seen and not isinstance(tuner.fn, Heuristics):
                continue
            seen.append((key, config.pre_hook))
            if config.pre_hook is not None:
                config.pre_hook({**named, **given})
            tuner.fn.run(*args, **given)
            for made in here.sites[start:]:
                site.launches += made.launches
                site.facts += made.facts
                site.configs += [tuner.configs.index(config)] * len(made.launches)  # type: ignore[operator]
            del here.sites[start:]
    finally:
        here.is_tuning = was_tuning
    if site.launches:
        here.sites.append(site)
        here.tuned[tuner] = site
    return Compiled()


def best_config(tuner: Autotuner) -> Any:
    """Each config gets a path of its own, once the launcher asks which one won."""
    site = path().tuned[tuner]
    chosen = slice(at := path().choose("config", len(site.launches)), at + 1)
    site.launches, site.facts = site.launches[chosen], site.facts[chosen]
    site.configs = (site.configs or [])[chosen]
    return tuner.configs[site.configs[0]]
