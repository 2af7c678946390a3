"""The shape rules of ONNX's default domain, one module a family. They have no kernel of ours."""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f".{_family.name}", __name__)
