"""A stored result is used only for the code that gave it."""

import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from shapeproof.reports import Check, OperatorResult
from shapeproof.verify.running import cache
from shapeproof.verify.running.jobs import Job

JOB = Job("tile", None, "quick", 0)
PASSED = OperatorResult("tile", [Check("fuzz", "fuzz", "passed", "rank <= 3")])


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "TOOLKIT", [tmp_path])
    monkeypatch.setattr(cache, "distributions", list)
    (path := tmp_path / "rule.py").write_text("step = 2")
    return path


def test_a_pass_is_kept_for_its_own_job():
    cache.ResultCache().put(JOB, PASSED)
    stored = cache.ResultCache()
    assert stored.get(JOB) == replace(PASSED, cached=True)
    for other in ({"operator": "flip"}, {"profile": "deep"}, {"seed": 1}):
        assert stored.get(replace(JOB, **other)) is None


@pytest.mark.parametrize("status", ["refuted", "unknown"])
def test_a_failure_is_not(status):
    cache.ResultCache().put(JOB, OperatorResult("tile", [Check("fuzz", "fuzz", status, "none")]))
    assert cache.ResultCache().get(JOB) is None


def test_an_edit_or_another_library_ends_it(source, monkeypatch):
    cache.ResultCache().put(JOB, PASSED)
    source.write_text("step = 3")
    assert cache.ResultCache().get(JOB) is None
    source.write_text("step = 2")
    assert cache.ResultCache().get(JOB) is not None
    monkeypatch.setattr(cache, "distributions", lambda: [SimpleNamespace(name="z3", version=9)])
    assert cache.ResultCache().get(JOB) is None


def test_nothing_is_kept_after_an_edit_during_the_run(source):
    running = cache.ResultCache()
    source.write_text("step = 30")
    running.put(JOB, PASSED)
    source.write_text("step = 2")
    assert cache.ResultCache().get(JOB) is None


def test_a_damaged_entry_is_passed_over(tmp_path):
    cache.ResultCache().put(JOB, PASSED)
    (entry,) = tmp_path.rglob("*.json")
    entry.write_text(entry.read_text()[:40])
    assert cache.ResultCache().get(JOB) is None


def test_results_keep_to_the_limit_and_a_hit_is_a_use(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_SIZE", "32K")
    stored = cache.ResultCache()
    for seed in range(8):
        stored.put(replace(JOB, seed=seed), PASSED)
        os.utime(stored._path(replace(JOB, seed=seed)), (seed, seed))
    stored.get(JOB)
    stored.put(replace(JOB, seed=8), PASSED)
    assert [seed for seed in range(9) if not stored.get(replace(JOB, seed=seed))] == [1, 2]
