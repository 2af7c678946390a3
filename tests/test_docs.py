"""The examples of the manual, run as a reader would: a page at a time, in an empty folder.

- The ```python blocks of a page run in order, in one namespace.
- A block with title="name" is written to that file instead.
- In a ```console block each `$ command` is run. Each line shown after it must be in its output,
  where `...` stands for anything. A command that shows no output must succeed.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = ("dask", "onnx", "onnxruntime", "paddle", "scipy", "torch", "triton", "tvm")
FENCE = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class Block:
    language: str
    title: str | None
    text: str
    line: int


def blocks_of(text):
    for found in FENCE.finditer(text):
        title = re.search(r'title="([^"]+)"', found[4])
        line = text.count("\n", 0, found.start(5))
        yield Block(found[3], title and title[1], dedent(found[5]), line)


def missing_for(blocks):
    """The optional packages that the examples import or audit, and a C compiler, if not here."""
    code = "\n".join(block.text for block in blocks if block.language == "python")
    consoles = (block.text for block in blocks if block.language == "console")
    commands = "\n".join(command for text in consoles for command, _ in COMMAND.findall(text))
    needed = {
        *re.findall(r"^ *(?:import|from) (?:shapeproof\.ops\.)?(\w+)", code, re.MULTILINE),
        *re.findall(r"(?:audit |\.(?=onnx\b))(\w+)", commands),
    }
    missing = [name for name in OPTIONAL if name in needed and find_spec(name) is None]
    needs_compiler = re.search(r"^cc ", commands, re.MULTILINE) and not shutil.which("cc")
    return missing + ["a C compiler"] * bool(needs_compiler)


def run_console(text, place):
    for command, shown in COMMAND.findall(text):
        done = subprocess.run(
            ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        real = [" ".join(line.split()) for line in done.stdout.splitlines()]
        context = f"{place}: `{command}` exited with {done.returncode} and printed:\n{done.stdout}"
        assert shown.strip() or done.returncode == 0, context
        for line in filter(str.strip, shown.splitlines()):
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
            assert any(re.search(pattern, shown) for shown in real), f"no line `{line}`; {context}"


def run_page(page, namespace):
    blocks = list(blocks_of(page.read_text(encoding="utf-8")))
    if missing := missing_for(blocks):
        pytest.skip(f"{page.name} needs {' and '.join(missing)}")
    for block in blocks:
        if block.title:
            Path(block.title).parent.mkdir(parents=True, exist_ok=True)
            Path(block.title).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            exec(compile("\n" * block.line + block.text, str(page), "exec"), namespace)
        elif block.language == "console":
            run_console(block.text, f"{page.name}:{block.line}")


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    """A fresh `python` in an empty folder, as far as a page can tell."""
    folder, module = tmp_path / "reader", ModuleType(tmp_path.name)
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "120")
    for name in [key for key in os.environ if key.startswith("PYTEST_") or key == "FORCE_COLOR"]:
        monkeypatch.delenv(name)
    yield vars(module)
    for name, loaded in list(sys.modules.items()):
        if str(getattr(loaded, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_work(page, namespace):
    run_page(page, namespace)


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ("```python\nassert size == 3, 'wrong size'\n```", "wrong size"),
        ("```console\n$ cat a.txt\none ... four\n```", "no line `one ... four`"),
        ("```console\n$ cat b.txt\n```", "exited with 1"),
    ],
)
def test_a_wrong_example_is_noticed(ending, complaint, namespace, tmp_path):
    start = '```python\nsize = 2\n```\n```text title="a.txt"\none two  three\n```\n'
    page = tmp_path / "page.md"
    page.write_text(f"{start}```console\n$ cat \\\n  a.txt\none ... three\n```\n{ending}\n")
    with pytest.raises(AssertionError, match=complaint):
        run_page(page, namespace)
