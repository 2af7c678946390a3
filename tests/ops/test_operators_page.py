"""docs/operators.md says what the declarations do."""

import runpy
from pathlib import Path

from shapeproof import ops

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_is_current():
    written = (DOCS / "operators.md").read_text(encoding="utf-8")
    page = runpy.run_path(str(DOCS / "generate_operators.py"))["page"]
    assert written == page(), "run `python docs/generate_operators.py`"
    assert all(f"\n### {name}\n" in written for name in ops.names())


def test_every_operator_has_all_its_statements():
    for operator in map(ops.get, ops.names()):
        assert operator.summary
        assert operator.statements.reference is not None
        assert operator.statements.compute is not None or operator.is_view
        assert any(not law.on_values for law in operator.laws)
