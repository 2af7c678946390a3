"""Models of the PyTorch operations that launchers use. Importing a module registers its own."""

from . import allocation, computation, indexing, metadata, reshaping
from .registry import MODELS, PROPERTIES

__all__ = ["MODELS", "PROPERTIES", "allocation", "computation", "indexing", "metadata", "reshaping"]
