"""Whole runs of `verify-ops`, in processes of their own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

QUICK = ["--profile", "quick", "--jobs", "1"]
STORED = Path(__file__).with_name("replay_format_1.json")


@pytest.fixture
def run(command):
    def start(*arguments):
        return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)

    return start


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_edit_to_a_helper_is_seen_and_its_failure_replays(project, run):
    first = run("--module", "mine.py", *QUICK)
    assert (first.returncode, first.stderr) == (0, "") and "\x1b" not in first.stdout
    (result,) = project.report()["operators"]
    assert (result["name"], result["status"], result["cached"]) == ("halve", "passed", False)
    assert {check["kind"] for check in result["checks"]} == {"proof", "fuzz"}
    assert sorted(os.listdir()) == ["helpers.py", "mine.py", "reports"]

    project.count_with("size // 2 + 1")
    failed = run("--module", "mine.py", *QUICK)
    assert failed.returncode == 1 and "the kernel reads data[0]" in failed.stdout
    checks = {check["name"]: check for check in project.report()["operators"][0]["checks"]}
    found = checks["in-bounds"]["counterexample"]
    pasted = [sys.executable, "-c", found["reproducer"]]
    assert "AssertionError" in subprocess.run(pasted, capture_output=True, text=True).stderr
    assert run("replay", found["replay"]).returncode == 1

    project.count_with("size - size // 2")
    assert run("replay", checks["fuzz"]["counterexample"]["replay"]).returncode == 0


def test_only_a_run_of_our_own_code_is_cached(project, run, monkeypatch):
    assert "cached" not in run("cinn.mul_base", *QUICK).stdout
    (result,) = project.report()["operators"]
    assert "1 cached" in run("cinn.mul_base", *QUICK).stdout
    assert project.report()["operators"] == [result | {"cached": True}]

    patch = "from shapeproof import ops\nop = ops.get('cinn.mul_base')\n"
    project.write("sitecustomize.py", patch + "op.law('false')(lambda out, *inputs: False)")
    assert run("--module", "sitecustomize.py", *QUICK).returncode == 1
    monkeypatch.setenv("PYTHONPATH", str(project.path))
    assert run("cinn.mul_base", *QUICK).returncode == 1


def test_a_replay_file_of_format_1_opens(project, run):
    project.count_with("size // 2")
    done = run("replay", STORED)
    assert (
        done.returncode == 1 and "wrong" not in done.stderr and "halve(float32[1])" in done.stdout
    )


def test_a_counterexample_is_shown_even_if_its_file_cannot_be_written(project, run):
    project.count_with("size // 2 + 1")
    project.write("replay", "a file, where the folder would go")
    done = run("--module", "mine.py", "--out", ".", *QUICK)
    assert done.returncode == 2 and "the kernel reads data[0]" in done.stdout
    assert "replay: File exists" in done.stderr and Path("report.json").exists()


def test_long_names_in_any_script_lose_no_file(project, run, monkeypatch):
    project.write(
        "long.py",
        """
        from shapeproof import ops

        op = ops.operator(chr(0x5F62) * 300)(ops.get("cinn.mul_base").rule)
        for end in "12":
            op.law(chr(0x44F) * 300 + end)(lambda out, *inputs: False)
        """,
    )
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = run("--module", "long.py", "--emit-smt", "smt", *QUICK)
    assert (done.returncode, done.stderr) == (1, "") and r"\u044f2" in done.stdout
    first, second = project.report()["operators"][0]["checks"][-3:-1]
    assert first["counterexample"]["replay"] != second["counterexample"]["replay"]
    assert (
        second["name"] in json.loads(Path(second["counterexample"]["replay"]).read_text())["check"]
    )


def test_a_reader_that_leaves_early_does_not_change_the_status(project, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*command, "--module", "mine.py", *QUICK]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr, project.report()["status"]) == (0, b"", "passed")


def test_a_statement_that_exits_or_crashes_costs_only_its_own_operator(project, run):
    project.write(
        "deadly.py",
        """
        import os
        from mine import Tensor, halve, operator

        @operator
        def deadly(data: Tensor):
            os.kill(os.getpid(), 9)

        @operator
        def leaving(data: Tensor):
            os._exit(0)
        """,
    )
    assert run("--module", "deadly.py", *QUICK).returncode == 1
    statuses = {operator["name"]: operator["status"] for operator in project.report()["operators"]}
    assert statuses == {"deadly": "unknown", "leaving": "refuted", "halve": "passed"}


def test_a_time_budget_adds_cases(project, cli, monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr("shapeproof.verify.running.rounds.monotonic", lambda: next(clock))
    assert cli("cinn.mul_base", "--time", "4s", "--no-cache", *QUICK).status == 0
    fuzz = project.report()["operators"][0]["checks"][-1]
    assert fuzz["cases"] >= 4 * 60 and sum(fuzz["coverage"]["ranks"].values()) == 2 * fuzz["cases"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process(project, command, ending):
    project.write(
        "slow.py",
        """
        import pathlib, time
        from mine import Tensor, halve, operator

        @operator
        def slow(data: Tensor):
            return data

        @slow.kernel
        def _(data):
            pathlib.Path("started").touch()
            time.sleep(1)
            return data
        """,
    )
    arguments = [*command, "halve", "slow", "--module", "slow.py", "--no-cache", *QUICK]
    process = subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell's background job inherits an order to ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(Path("started").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    _, errors = process.communicate()
    wait_until(lambda: all(map(is_gone, family)))
    if ending == signal.SIGINT:
        assert (process.returncode, errors, project.report()["complete"]) == (3, b"", False)
        assert [operator["name"] for operator in project.report()["operators"]] == ["halve"]


def test_a_cluster_that_loses_a_worker_gives_the_local_verdicts(
    project, run, command, tmp_path_factory, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    project.write(
        "many.py",
        """
        from mine import halve
        from shapeproof import ops

        cast, copy, product = map(ops.get, ["cast", "cinn.reverse", "cinn.mul_base"])
        """,
    )
    project.count_with("size // 2")

    def verdicts():
        return [
            (operator["name"], operator["checks"]) for operator in project.report()["operators"]
        ]

    assert run("--module", "many.py", "--no-cache", *QUICK).returncode == 1
    local = verdicts()
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path_factory.mktemp("no_last_failure")))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        address, elsewhere = cluster.scheduler_address, tmp_path_factory.mktemp("elsewhere")
        start = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--host",
            "127.0.0.1",
        ]
        start += ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
        workers = [psutil.Popen(start, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            arguments = ["--module", "many.py", "--scheduler", address, *QUICK]
            process = subprocess.Popen([*command, *arguments])
            wait_until(workers[0].children)
            workers[0].kill()
            assert process.wait(300) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert len(local) == 4 and verdicts() == local
