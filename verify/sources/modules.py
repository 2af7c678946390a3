"""Finding operators: in the catalogue, or in a user's module given by its path or its name."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from types import ModuleType

from ... import ops
from ...ops import Operator
from ...ops.declaration.operator import declared
from ...ops.declaration.signature import suggestion
from ...shapes import ShapeError
from ..pytorch.operator import TorchOperator, custom_ops_of, made_in
from ..pytorch.registry import overload_of
from ..triton.importing import gpu_for_imports
from .blame import blame, is_users, location_of
from .exits import refusing_exits

Checked = Operator | TorchOperator
_OURS = f"{ops.__name__}."
_FILE_HINTS = {
    ".py": "; give a file of operators with --module",
    ".onnx": "; give a model to `verify-ops infer`",
    ".json": "; give a replay file to `verify-ops replay`",
}


def select(patterns: Sequence[str], module: str | None = None) -> list[Checked]:
    """Returns the operators that names or globs match, in `module` or else in the catalogue."""
    every = _in_module(module)
    own = {operator.name: operator for operator in every}
    if module is not None and not own:
        raise ShapeError(f"{module} declares no operator")
    globs = [_as_named(pattern, own) for pattern in patterns] or ["*"]
    names = (name for glob in globs for name in matching(glob, own or _built_in(glob)))
    chosen = [find_any(own.get(name, name)) for name in dict.fromkeys(names)]
    for operator in chosen if module else ():
        require_unique(operator, every)
    return chosen


def require_unique(operator: Checked, others: Iterable[Checked]) -> None:
    """Jobs, reports and replay files go by the name, so a namesake would pass unchecked."""
    for other in others:
        if other.name == operator.name and other is not operator:
            raise ShapeError(
                f"{location_of(operator)}: another operator in this module is also named "
                f'{other.name!r} ({location_of(other)}); use @ops.operator("another_name")'
            )


def matching(pattern: str, known: Collection[str], where: str = "") -> list[str]:
    """Returns the names of operators that a name or a glob matches. There must be one."""
    pattern = pattern.strip()
    if matches := [name for name in known if name == pattern or fnmatchcase(name, pattern)]:
        return matches
    hint = _FILE_HINTS.get(Path(pattern).suffix.lower()) or suggestion(pattern, known)
    raise ShapeError(f"unknown operator {pattern!r}{where}{hint}")


def find(operator: str | Checked, module: str | None = None) -> Operator:
    """Returns an operator that has a rule."""
    if isinstance(found := find_any(operator, module), TorchOperator):
        raise ShapeError(f"{found.name} is checked as PyTorch has it, and so has no rule")
    return found


def find_any(operator: str | Checked, module: str | None = None) -> Checked:
    """Returns the operator ready to be checked: an ONNX rule gets its reference only here."""
    if isinstance(operator, TorchOperator):
        return operator
    every = {own.name: own for own in _in_module(module)}
    found = every.get(_as_named(str(operator), every)) or ops.get(operator)
    if found.module.startswith(f"{_OURS}onnx."):
        from ..onnx.reference import add_references

        add_references()
    return found


def operators_of(module: ModuleType) -> list[Checked]:
    """Returns the operators that a module declares or adds to, and those it has a name for."""
    every = (op for group in declared.values() for op in group)
    made = [op for op in every if module.__name__ in (op.module, *op.stated_in)]
    # `isinstance` would wake a lazy proxy.
    named = [value for value in vars(module).values() if issubclass(type(value), Operator)]
    return [*dict.fromkeys([*made, *named]), *made_in(module)]


def origin(operator: Checked) -> str | None:
    """Returns what `load` takes to declare the operator again, unless it is one of ours."""
    file = getattr(sys.modules.get(operator.module), "__file__", None)
    if operator.module.startswith(_OURS) or file is None:
        return None
    return os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else str(file)


def load(module: str) -> ModuleType:
    if not module.strip():  # as from a shell variable that is not set
        raise ShapeError("cannot load a module whose name is empty")
    path = Path(module).expanduser()
    is_file = path.is_file() or path.suffix == ".py" or os.sep in module
    if is_file and not (path.is_file() or (path := path / "__init__.py").is_file()):
        cause = "the folder has no __init__.py" if path.parent.is_dir() else "there is no such file"
        raise ShapeError(f"cannot load {module}: {cause}")
    try:
        with refusing_exits(), gpu_for_imports():
            return _load_file(path.resolve()) if is_file else _import(module, Path.cwd())
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise ShapeError(f"cannot load {module}: {blame(error)}") from None


def users_files() -> set[Path]:
    """Returns the files of the loaded modules that are neither ours nor installed."""
    main = sys.modules["__main__"]  # no worker runs it, and it is loaded under two names
    modules = (module for module in list(sys.modules.values()) if module is not main)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    return {Path(file).resolve() for file in files if file and is_users(file)}


def _in_module(module: str | None) -> list[Checked]:
    """Returns a module's operators, and one for each custom op of its own that has none."""
    if module is None:
        return []
    operators = operators_of(loaded := load(module))
    kernels = [x.statements.kernel for x in operators if isinstance(x, Operator)]
    declared = [overload_of(getattr(kernel, "function", kernel)) for kernel in kernels]
    return [*operators, *(x for x in custom_ops_of(loaded) if x.function not in declared)]


def _as_named(pattern: str, known: Collection[str]) -> str:
    """A custom op is `library.name`, but may be given as `library::name` or just by its name."""
    ending = "." + pattern.strip().replace("::", ".")
    meant = [name for name in known if f".{name}".endswith(ending)]
    return meant[0] if len(meant) == 1 and pattern not in known else pattern


@cache
def _load_file(path: Path) -> ModuleType:
    for loaded in list(sys.modules.values()):
        if getattr(loaded, "__dict__", {}).get("__file__") == str(path):
            return loaded
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    if root != path.parent and parts[0] not in sys.modules:
        return _import(".".join(parts), root)
    # Its own name may be taken, or be no name at all, as in `my-ops.py`.
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else str(path)
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    module.__file__, sys.modules[name] = str(path), module
    sys.path.insert(0, str(path.parent))
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _import(name: str, root: Path) -> ModuleType:
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    return importlib.import_module(name)


def _built_in(pattern: str) -> list[str]:
    if not pattern.strip().lower().startswith(("onnx", "ai.", "com.")):
        return ops.names()
    return list(importlib.import_module(f"{_OURS}onnx").names())
