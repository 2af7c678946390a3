"""The caches on disk keep to one limit, and drop only their own files."""

import multiprocessing
import os
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import cache
from shapeproof.codegen.llvm import objects

DIGEST = "ab" * 32


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", "64K")  # 16 blocks
    return tmp_path


def is_hit(key):
    built = []
    objects.cached([str(key)], lambda: built.append(key) or b"code")
    return not built


def plant(path, last_use=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("planted")
    os.utime(path, (last_use, last_use))
    return path


def test_what_was_used_least_recently_goes(folder):
    for key in range(16):
        is_hit(key)
        os.utime(cache.entry_path("objects", str(key)), (key, key))
    assert is_hit(0)
    is_hit(16)
    kept = [key for key in range(17) if cache.entry_path("objects", str(key)).exists()]
    assert kept == [0, *range(4, 17)]


def test_every_cache_counts_and_older_formats_go_first(folder):
    older = plant(folder / "objects-0" / DIGEST, last_use=2**31)
    names = f"results-1/{DIGEST}.json", f"failures-1/{DIGEST}.json", f"objects-2/{DIGEST}"
    drafts = f"results-1/.{DIGEST[:20]}.{DIGEST[:32]}", f"hypothesis/constants/{DIGEST[:16]}"
    others = [plant(folder / name) for name in (*names, *drafts)]
    for key in range(8):
        is_hit(key)
    (folder / "shapeproof.tally").unlink()  # as a version without a limit leaves it
    is_hit(8)
    assert not older.parent.exists() and all(path.exists() for path in others)
    for key in range(9, 32):
        is_hit(key)
    assert not any(path.exists() for path in others)


def test_files_of_others_stay(folder, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", "0")
    names = DIGEST, f"models-1/{DIGEST}", "results-1/notes.json", "objects-0/main.o"
    theirs = [plant(folder / name) for name in (*names, f"objects-1/{DIGEST}/a", "hypothesis/a")]
    (link := folder / "objects-0" / DIGEST).symlink_to(theirs[0])
    assert [is_hit(0), is_hit(0)] == [False, False]
    assert all(path.exists() for path in (*theirs, link))


def test_the_folder_is_seldom_scanned(monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", "256K")
    scans, scan = [], cache._our_files
    monkeypatch.setattr(cache, "_our_files", lambda at: scans.append(at) or scan(at))
    assert not any(map(is_hit, range(64))) and all(map(is_hit, range(64)))
    assert len(scans) == 1
    assert not any(map(is_hit, range(64, 154))) and len(scans) == 11


def test_a_lower_limit_holds_from_the_next_write(folder, monkeypatch):
    assert not any(map(is_hit, range(14)))
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", "16K")
    is_hit(14)
    assert len([*folder.glob("objects-1/*")]) == 3


def test_the_files_of_hypothesis_alone_keep_to_the_limit(folder):
    with cache.hypothesis_folder() as lent:
        for serial in range(20):
            plant(lent / "constants" / f"{serial:016x}")
    assert len([*lent.glob("constants/*")]) == 14


def fill(first):
    for key in map(str, range(first, first + 100)):
        assert objects.cached([key], key.encode) == key.encode()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_may_share_the_folder(folder):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(fill, [0, 20, 40])
    assert len([*folder.glob("objects-1/*")]) <= 16


@pytest.mark.parametrize(
    ("text", "size"),
    [("", 256 << 20), ("9000", 9000), ("1.5g", 3 << 29), ("20 MB", 20 << 20), ("2KiB", 2048)],
)
def test_sizes_are_read(monkeypatch, text, size):
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", text)
    assert cache.size_limit() == size


@pytest.mark.parametrize("text", ["-1", "lots", "1e9", "9" * 400])
def test_a_bad_size_is_an_error_and_no_fault_of_a_kernel(monkeypatch, text):
    @ops.operator
    def negated_in_cache_test(x: Annotated[ops.Tensor, ops.Input("float32")]):
        return x.like(x.shape)

    negated_in_cache_test.reference(np.negative)
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", text)
    for use in (
        lambda: is_hit(0),
        lambda: verify.check_operator("tile", checks=["fuzz"]),
        lambda: verify.check_kernel(negated_in_cache_test, np.negative),
    ):
        with pytest.raises(ValueError, match="SHAPEPROOF_CACHE_SIZE must be a size such as"):
            use()
