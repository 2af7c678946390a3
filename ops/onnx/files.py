"""Reading and writing models, without touching their weights."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from google.protobuf.message import DecodeError, Message

from ...shapes import ShapeError


def read_model(path: Path) -> onnx.ModelProto:
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise ShapeError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise ShapeError(f"{path} is not an ONNX model, or is cut short") from None
    if not model.HasField("graph"):
        problem = "has no graph, so it is not an ONNX model" if model.ByteSize() else "is empty"
        raise ShapeError(f"{path} {problem}")
    return model


def write_model(model: onnx.ModelProto, path: Path, weights: Path | None) -> None:
    """Writes all of it or nothing. Its weight files are copied from the folder `weights`."""
    try:
        if weights is not None:
            for location in sorted(set(_weight_files(model))):
                _copy_weights(weights / location, path, location)
        with _replacing(path) as scratch:
            scratch.write_bytes(model.SerializeToString())
    except OSError as error:
        raise ShapeError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file():  # renaming would destroy a device or a pipe
        raise ShapeError(f"cannot write {path}: it is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder) / path.name
        os.replace(Path(folder) / path.name, path)


def _copy_weights(source: Path, model: Path, location: str) -> None:
    target = model.parent / location
    if target.resolve() == model.resolve():
        raise ShapeError(f"cannot write {model}: the model keeps its weights under that name")
    if not source.is_file() or (target.exists() and filecmp.cmp(source, target)):
        return
    if Path(location).is_absolute() or ".." in Path(location).parts:
        raise ShapeError(f"the weights {location!r} lie outside the model's folder")
    if target.exists():
        raise ShapeError(f"cannot copy the weights to {target}: a different file is there")
    with _replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def _weight_files(message: Message) -> Iterator[str]:
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type is not None:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _weight_files(part)
