"""Reading and writing models, without touching their weights."""

import filecmp
import mmap
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from google.protobuf.message import DecodeError, EncodeError, Message

from ...shapes import ShapeError
from . import wire


@dataclass(frozen=True)
class StoredModel:
    proto: onnx.ModelProto
    folder: Path | None = None
    """Where its external weights are."""
    initializers: Sequence[memoryview] = ()
    """Those of a file, as they were read. In `proto` the large ones then have no data."""

    @classmethod
    def read(cls, path: Path) -> "StoredModel":
        try:
            return cls._parse(memoryview(path.read_bytes()), path)
        except OSError as error:
            raise ShapeError(f"cannot read {path}: {error.strerror}") from None

    def whole(self) -> onnx.ModelProto:
        """Returns the model with the data of all its initializers."""
        if not self.initializers:
            return self.proto
        model = deepcopy(self.proto)
        model.graph.ClearField("initializer")
        for field in self.initializers:
            model.graph.MergeFromString(bytes(field))
        return model

    def write(self, path: Path) -> None:
        """Writes all of it or nothing, and copies its weight files to the same folder."""
        try:
            self._require_replaceable(path)
            pieces = wire.joined(self.proto, self.initializers)
            if sum(map(len, pieces)) >= 2**31:
                raise EncodeError
            for location in sorted(set(_weight_files(self.proto))) if self.folder else ():
                _copy_weights(Path(self.folder or "", location), path, location)
            with _replacing(path) as scratch, scratch.open("wb") as file:
                file.writelines(pieces)
        except EncodeError:
            problem = "a model file holds at most 2 GB, so the weights must be external"
            raise ShapeError(f"cannot write {path}: {problem}") from None
        except OSError as error:
            raise ShapeError(f"cannot write {path}: {error.strerror}") from None

    @classmethod
    def _parse(cls, data: memoryview, path: Path) -> "StoredModel":
        try:
            proto, initializers = wire.split(data)
        except DecodeError:
            raise ShapeError(f"{path} is not an ONNX model, or is cut short") from None
        if not proto.HasField("graph"):
            problem = "has no graph, so it is not an ONNX model" if data else "is empty"
            raise ShapeError(f"{path} {problem}")
        return cls(proto, path.absolute().parent, initializers)

    @classmethod
    def _require_replaceable(cls, path: Path) -> None:
        if path.exists() and not path.is_file():  # renaming would destroy a device or a pipe
            raise ShapeError(f"cannot write {path}: it is not a regular file")
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            try:
                cls._parse(memoryview(mapped), path)
            except ShapeError:
                problem = "the file there is no ONNX model, and may hold weights"
                raise ShapeError(f"cannot write {path}: {problem}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        yield (scratch := Path(folder, path.name))
        if path.exists():
            shutil.copymode(path, scratch)
        os.replace(scratch, path)


def _copy_weights(source: Path, model: Path, location: str) -> None:
    target = model.parent / location
    if target.resolve() == model.resolve():
        raise ShapeError(f"cannot write {model}: the model keeps its weights under that name")
    if target.exists():
        is_source = source.resolve() == target.resolve()
        if not (is_source or (source.is_file() and filecmp.cmp(source, target, shallow=False))):
            raise ShapeError(f"cannot copy the weights to {target}: a different file is there")
    elif source.is_file():
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise ShapeError(f"the weights {location!r} lie outside the model's folder")
        with _replacing(target) as scratch:
            shutil.copy(source, scratch)


def _weight_files(message: Message) -> Iterator[str]:
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type is not None:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _weight_files(part)
