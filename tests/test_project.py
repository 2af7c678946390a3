"""The project as it is installed, the direction of its imports, and the places of its tests."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import grimp
import pytest

from .test_docs import run_examples

ROOT = Path(__file__).parent.parent
PARTS = ["shapes", "codegen", "ops", "verify", "reports"]


def run(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)


def copy_parts(target):
    for part in PARTS:
        shutil.copytree(
            ROOT / part, target / part, ignore=shutil.ignore_patterns("__pycache__", "latest")
        )


@pytest.mark.parametrize(
    ("file", "line"),
    [("shapes/errors.py", "from .. import ops"), ("reports/text.py", "from .. import shapes")],
)
def test_a_planted_import_fails_the_linter(tmp_path, file, line):
    copy_parts(tmp_path / "shapeproof")
    with (tmp_path / "shapeproof" / file).open("a") as source:
        source.write(f"{line}\n")
    program = "from importlinter.cli import lint_imports_command as lint; lint()"
    done = run(sys.executable, "-c", program, "--config", ROOT / "pyproject.toml", cwd=tmp_path)
    assert done.returncode == 1 and f"shapeproof.{file[:-3].replace('/', '.')} ->" in done.stdout


def rings(graph):
    """Returns each largest set of modules that all import each other, directly or not."""
    found = (
        graph.find_upstream_modules(module) & graph.find_downstream_modules(module) | {module}
        for module in graph.modules
    )
    return {frozenset(ring) for ring in found}


def test_no_import_ring_has_more_than_three_modules():
    graph = grimp.build_graph(*(f"shapeproof.{part}" for part in PARTS), cache_dir=None)
    assert [sorted(ring) for ring in rings(graph) if len(ring) > 3] == []


def test_lazy_imports_and_those_for_types_count_in_a_ring(tmp_path, monkeypatch):
    sources = {
        "__init__": "",
        "a": "from . import b",
        "b": "def later():\n    from . import c",
        "c": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .d import name",
        "d": "from . import a",
    }
    (tmp_path / "planted").mkdir()
    for name, source in sources.items():
        (tmp_path / "planted" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert max(map(len, rings(grimp.build_graph("planted", cache_dir=None)))) == 4


def test_the_tests_mirror_the_folders_of_the_source():
    tested = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")}
    assert [folder for folder in tested if not (ROOT / folder / "__init__.py").exists()] == []
    sources = {
        path.parent.relative_to(ROOT)
        for part in PARTS
        for path in ROOT.glob(f"{part}/*/__init__.py")
    }
    mirrored = {parent for folder in tested for parent in (folder, *folder.parents)}
    assert sorted(map(str, {*sources, *map(Path, PARTS)} - mirrored)) == []


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """Returns the `bin` folder of a new environment, with the project installed and no network."""
    folder = tmp_path_factory.mktemp(request.param)
    source, environment = folder / "source", folder / "environment"
    copy_parts(source)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(environment, symlinks=True)
    # This lends our dependencies, but not the import hook that leads to the checkout.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = [environment / "bin/python", "-I", "-m", "pip"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if request.param == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", folder, source, check=True)
        (package,) = folder.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], [*author, "commit", "--message", "all"]):
            run("git", *step, cwd=source, check=True)
        # In this form, which is the README's, pip 23 refuses a URL that has no host.
        package = f"shapeproof[triton] @ git+file://localhost{source}"
    run(*pip, "install", *offline, "--no-compile", "--ignore-installed", package, check=True)
    shutil.rmtree(source)
    return environment / "bin"


@pytest.fixture
def project(installed, tmp_path, monkeypatch):
    """Enters a user's project, whose environment has the installed package."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(installed), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_an_install_runs_beside_a_projects_own_ops_and_shapes(installed, project):
    for part in ("ops", "shapes"):
        (project / part).mkdir()
        (project / part / "__init__.py").write_text("raise SystemExit('not this one')")
    found = run("python", "-c", "from shapeproof import ops; print(ops.__file__)")
    assert found.stdout.startswith(str(installed.parent))
    done = run("verify-ops", "tile", "--profile", "quick", "--no-cache")
    assert done.returncode == 0, done.stderr
    assert (project / "reports/latest/report.html").is_file()


def test_an_install_has_the_latest_version_in_the_changelog(project):
    latest = re.search(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert run("verify-ops", "--version").stdout == f"shapeproof {latest[1]}\n"


def test_an_install_runs_the_triton_example_that_opens_the_readme(project):
    run_examples(ROOT / "README.md", ("triton",), {})
    assert (project / "reports/latest/replay/softmax-covered.json").is_file()
