"""Rewrite the catalogue in operators.md from the declarations: python docs/generate_operators.py"""

from pathlib import Path

from shapeproof import ops
from shapeproof.ops.catalogue.dtypes import FLOAT, NUMERIC
from shapeproof.shapes import INTEGER, SIGNED
from shapeproof.shapes.dtypes import dtype_names

PAGE = Path(__file__).with_name("operators.md")
MARKER = "<!-- The rest is written by docs/generate_operators.py, from the declarations. -->\n"
FAMILIES = {"": "TVM's operators", "paddle": "Paddle's operators", "cinn": "CINN's operators"}
GROUPS = {NUMERIC: "integer or float", INTEGER: "integer", SIGNED: "signed integer", FLOAT: "float"}


def entry(operator: ops.Operator) -> str:
    rows = [f"| `{name}` | {allowed} |" for name, allowed in operator.signature.describe()]
    table = "\n".join(["| Argument | What it may be |", "|---|---|", *rows])
    for dtypes, word in GROUPS.items():
        table = table.replace(dtype_names(dtypes), word)
    laws = "; ".join(law.name for law in operator.laws)
    return f"### {operator.name}\n\n{operator.summary}\n\n{table}\n\nLaws: {laws}.\n"


def page() -> str:
    parts = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER]
    for prefix, title in FAMILIES.items():
        names = [name for name in ops.names() if name.rpartition(".")[0] == prefix]
        links = ",\n".join(f"[{name}](#{name.replace('.', '')})" for name in names)
        parts += [f"## {title}\n\n{links}.\n", *(entry(ops.get(name)) for name in names)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
