"""Finding a target by name: one of ours, or one that a package adds through an entry point."""

from functools import cache
from importlib.metadata import EntryPoint, PackageNotFoundError, entry_points, version

from ....ops.declaration.signature import suggestion
from ...sources.blame import blame
from ..adapters import Target

GROUP = "shapeproof.targets"
_OURS = ("onnx", "paddle", "torch", "tvm")


@cache
def target_named(name: str) -> Target:
    known = {own: EntryPoint(own, f"{__name__}.{own}:TARGET", GROUP) for own in _OURS}
    known |= {point.name: point for point in entry_points(group=GROUP)}
    if name not in known:
        raise ValueError(f"unknown target {name!r}{suggestion(name, known)}")
    try:
        target = known[name].load()
    except Exception as error:
        raise ValueError(f"cannot load the target {name}: {blame(error)}") from None
    if not isinstance(target, Target):
        raise ValueError(f"{known[name].value} is no audit.Target")
    return target


def installed_versions(target: Target) -> dict[str, str]:
    try:
        return {package: version(package) for package in target.packages}
    except PackageNotFoundError as error:
        advice = f"pip install {' '.join(target.packages)}"
        raise ValueError(f"auditing {target.name} needs {error.name}: {advice}") from None
