"""Later rounds of fuzzing add to the first."""

from dataclasses import replace

from shapeproof.reports import Check, Coverage, OperatorResult, Seen
from shapeproof.verify.running import rounds
from shapeproof.verify.running.jobs import Job


def fuzzed(status, cases, discarded, valid, held, rank):
    coverage = Coverage(valid, 1 - valid, 0.0, 1, {"even": Seen(held, 1)}, {rank: cases}, {}, {})
    coverage = replace(coverage, largest={"x": [held] * int(rank)})
    return Check(
        "fuzz", "fuzz", status, "", status, cases, None, {"discarded": discarded}, coverage
    )


def test_counts_add_up_and_the_worst_status_stays(monkeypatch):
    proof = Check("proof", "covered", "proved", "any rank")
    answers = [
        [proof, fuzzed("passed", 10, 1, 1.0, 9, "1")],
        [fuzzed("unknown", 10, 20, 0.0, 0, "2")],
        [fuzzed("passed", 20, 3, 1.0, 19, "1")],
    ]

    def runner(jobs):
        yield from ((job, OperatorResult("copy", answers.pop(0))) for job in jobs)

    monkeypatch.setattr(rounds, "monotonic", lambda: 0 if answers else 1)
    run = rounds.Rounds([Job("copy", None, "quick", 0)], runner, None)
    list(run.run(seconds=1))
    coverage = Coverage(0.75, 0.25, 0.0, 3, {"even": Seen(28, 3)}, {"1": 30, "2": 10}, {}, {})
    coverage = replace(coverage, largest={"x": [19, 0]})
    total = Check("fuzz", "fuzz", "unknown", "", "unknown", 40, None, {"discarded": 24}, coverage)
    assert run.results[0].checks == [proof, total]
