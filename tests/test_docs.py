"""The examples of the manual, run as a reader would: a page at a time, in an empty folder.

- The ```python blocks of a page run in order, in one namespace.
- A block with title="name" is written to that file instead.
- In a ```console block each `$ command` is run. Each line shown after it must be in its output,
  where `...` stands for anything. A command that shows no output must succeed.
- The `##` sections that need a framework or a C compiler run apart from the rest of their page, so
  that only they are skipped without it. Each section imports the framework that it needs.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import groupby, pairwise
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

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
    section: int


def blocks_of(text):
    for found in FENCE.finditer(text):
        title = re.search(r'title="([^"]+)"', found[4])
        line = text.count("\n", 0, found.start(5))
        section = text.count("\n## ", 0, found.start())
        yield Block(found[3], title and title[1], dedent(found[5]), line, section)


def needs_of(blocks):
    """Returns the optional packages that the examples import or audit, and `cc` if they run it."""
    code = "\n".join(block.text for block in blocks if block.language == "python")
    consoles = (block.text for block in blocks if block.language == "console")
    commands = "\n".join(command for text in consoles for command, _ in COMMAND.findall(text))
    named = {
        *re.findall(r"^ *(?:import|from) (?:shapeproof\.ops\.)?(\w+)", code, re.MULTILINE),
        *re.findall(r"(?:^|audit |\.(?=onnx\b))(\w+)", commands, re.MULTILINE),
    }
    return tuple(name for name in ("cc", *OPTIONAL) if name in named)


def examples_of(page):
    """Returns the blocks of a page, grouped by what their sections need."""
    groups = {}
    for _, section in groupby(blocks_of(page.read_text("utf-8")), lambda block: block.section):
        blocks = list(section)
        groups.setdefault(needs_of(blocks), []).extend(blocks)
    return groups


def skip_without(needs):
    for name in needs:
        if not (shutil.which if name == "cc" else find_spec)(name):
            pytest.skip(f"the examples need {name}")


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


def run_examples(page, needs, namespace):
    skip_without(needs)
    for block in examples_of(page)[needs]:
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


@pytest.mark.parametrize(
    ("page", "needs"),
    [
        pytest.param(page, needs, id="-".join([page.name, *needs]))
        for page in PAGES
        for needs in examples_of(page)
    ],
)
def test_the_examples_of_a_page_work(page, needs, namespace):
    run_examples(page, needs, namespace)


def test_only_the_sections_that_need_a_framework_wait_for_it(tmp_path):
    page, sections = tmp_path / "page.md", ["a = 1", "import tvm", "b = a"]
    page.write_text("".join(f"\n## Title\n```python\n{code}\n```\n" for code in sections))
    groups = {
        needs: [block.text for block in blocks] for needs, blocks in examples_of(page).items()
    }
    assert groups == {(): ["a = 1\n", "b = a\n"], ("tvm",): ["import tvm\n"]}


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
        run_examples(page, (), namespace)


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors_of(page):
    """Returns the anchors that GitHub makes of the headings."""
    titles = (text.content for tag, text in pairwise(tokens_of(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    spans = (span for token in tokens_of(page) for span in token.children or ())
    anchors = cache(anchors_of)
    for link in (span.attrs["href"] for span in spans if span.type == "link_open"):
        url = urlsplit(link)
        target = page.parent / (url.path or page.name)
        if not url.scheme and not (
            target.exists() and (not url.fragment or url.fragment in anchors(target))
        ):
            yield link


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_links_of_a_page_resolve(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    good = ["#the-ops-names", "page.md#the-ops-names", "https://example.invalid/#a"]
    bad = ["#comment", "page.md#names", "other.md"]
    links = " ".join(f"[text]({link})" for link in good + bad)
    (tmp_path / "page.md").write_text(f"# The `op`'s names\n```\n# comment\n```\n{links}")
    assert list(broken_links(tmp_path / "page.md")) == bad
