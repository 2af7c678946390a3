"""The shape rules of ONNX's operators, one module a family. They have no kernel of ours."""

from importlib import import_module
from pkgutil import walk_packages

for _family in walk_packages(__path__, f"{__name__}."):
    import_module(_family.name)
