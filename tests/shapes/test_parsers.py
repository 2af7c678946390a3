"""Types, layouts and index maps read back as they print. Anything else is a `ShapeError`."""

import random

import numpy as np
import pytest

from shapeproof.shapes import ANY, ShapeError, TensorType, evaluate, parse_size, parse_type
from shapeproof.shapes.digits import IndexMap, NamedLayout
from shapeproof.shapes.layout import Layout

NAMES = ["N", "S", "E", "I", "O", "Q", "pi", "oo", "lambda", "gamma", "min", "batch_size", "größe"]


def random_size(rng, depth=2):
    if depth == 0 or rng.random() < 0.4:
        return rng.choice([*NAMES, "1", "2", "3", "224"])
    form = rng.choice(["({} + {})", "{} * {}", "({} // {})", "({} % {})", "max({}, {})"])
    return form.format(random_size(rng, depth - 1), rng.choice([*NAMES, "2", "7"]))


def random_type(rng):
    sizes = (random_size(rng) for _ in range(rng.randrange(5)))
    return f"{rng.choice(ANY)}[{', '.join(sizes)}]"


def random_layout(rng):
    letters = rng.sample("NCHWDOI", rng.randint(1, 5))
    blocks = [f"{rng.randint(1, 32)}{letter.lower()}" for letter in rng.choices(letters, k=3)]
    tokens = letters + blocks[: rng.randrange(4)]
    return "".join(rng.sample(tokens, len(tokens)))


def random_named_layout(rng):
    names = rng.choices(["ry", "co", "C", "x_y", "_"], k=rng.randint(1, 5))
    return "".join(f"{rng.randint(1, 99)}{name}" for name in names)


def random_index_map(rng):
    variables = rng.sample(["i", "j0", "_k", "if"], rng.randint(1, 4))

    def piece():
        form = rng.choice(["{}", "{} // {}", "{} % {}", "{} // {} % {}"])
        return form.format(rng.choice(variables), rng.randint(2, 16), rng.randint(2, 16))

    def fusion():
        scaled = [f"{piece()} * {rng.randrange(9)}" for _ in range(rng.randrange(3))]
        return " + ".join([*scaled, piece()])

    return f"{', '.join(variables)} -> {', '.join(fusion() for _ in range(rng.randint(1, 4)))}"


NOTATIONS = [
    (Layout.parse, random_layout),
    (NamedLayout.parse, random_named_layout),
    (IndexMap.parse, random_index_map),
]
PARSERS = [*NOTATIONS, (parse_type, random_type), (parse_size, random_size)]
NOISE = [*"[](),?*/%+-<>=.0 19aZ_\n\0'\\{}²٣é", "**", "//", "->", "if ", " not ", "True", "9" * 30]


@pytest.mark.parametrize(("parse", "generate"), NOTATIONS)
def test_a_notation_prints_as_it_was_written(parse, generate):
    rng = random.Random(0)
    for text in (generate(rng) for _ in range(300)):
        assert str(parse(text)) == text


def test_a_type_reads_back():
    rng = random.Random(0)
    for parsed in (parse_type(random_type(rng)) for _ in range(300)):
        assert parse_type(str(parsed)) == parsed


@pytest.mark.parametrize(("parse", "generate"), PARSERS)
def test_damaged_text_is_refused_in_one_line_or_reads_back(parse, generate):
    rng, refusals = random.Random(0), 0
    for _ in range(1500):
        characters = list(generate(rng))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(characters) + 1)
            characters[at : at + rng.randrange(3)] = rng.choices(NOISE, k=rng.randrange(3))
        try:
            parsed = parse("".join(characters))
        except ShapeError as refusal:
            refusals += 1
            assert str(refusal).isprintable()
        else:
            assert parse(str(parsed)) == parsed
    assert 500 < refusals < 1500


def test_a_layout_stores_each_coordinate_where_it_finds_it():
    rng = random.Random(0)
    for layout in (Layout.parse(random_layout(rng)) for _ in range(100)):
        logical = {letter: rng.randrange(10_000) for letter in layout.letters}
        stored = layout.stored(logical)
        assert {name: int(x) for name, x in layout.logical(stored).items()} == logical
        for coordinate, (_, factor) in zip(stored, layout.tokens, strict=True):
            assert 0 <= int(coordinate) < (factor or 10_000)


@pytest.mark.parametrize(
    "text",
    [
        "f32[N,3]",
        "Float32[N, 3]",
        "FLOAT32[N, 3]",
        "  float32 [ N ,  3 ]\n",
        "float32[N,\t3,]",
        "float32[N,\u00a03]",
        "float32[(N), 1 + 2]",
    ],
)
def test_spellings_of_one_type(text):
    assert parse_type(text) == TensorType(["N", 3], np.float32)


def test_short_dtypes_count_bits():
    assert [parse_type(f"{spelling}[]").dtype for spelling in ("i8", "u16", "f64")] == [
        "i1",
        "u2",
        "f8",
    ]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_means_nothing_to_sympy_or_python(name):
    (size,) = parse_type(f"f32[{name} * {name} + 1]").shape
    assert evaluate(size, {name: 3}) == 10


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_type, "float32[9**9**9**9]", "an exponent must be a number from 0 to 64"),
        (parse_type, "float32[((9**64)**64)**64]", "more than 4096 bits"),
        (parse_type, "float32[((n + 1)**64)**64]", "exponents multiply"),
        (parse_type, "float32[2**n]", "an exponent"),
        (parse_type, "float32[2**-1]", "an exponent"),
        (parse_type, f"float32[{'9' * 5000}]", "more than 4096 bits"),
        (parse_type, f"float32[{'9**64 * ' * 2000}1]", "more than 4096 bits"),
        (parse_type, f"float32[{'(' * 5000}n{')' * 5000}]", "nested more than 64"),
        (parse_type, f"float32[{'not ' * 4000}n]", "nested more than 64"),
        (parse_type, f"float32[n{' // m' * 2000}]", "nested more than 64"),
        (parse_type, f"float32[{'n + ' * 100_000}n]", "the limit is 20000"),
        (parse_type, f"float32[{'1, ' * 65}]", "the limit is 64"),
        (parse_type, "float32[-1]", "write ? if not known"),
        (parse_type, "float32[n / 2]", "divide with //"),
        (parse_type, "float32[2.5]", "sizes are integers"),
        (parse_type, "float32[n > 2]", "is a condition"),
        (parse_type, "float32[exit()]", "unknown function 'exit'"),
        (parse_type, "float32[2,,3]", "expected a number or a name"),
        (parse_type, "float32", "write it like float32[N, 3]"),
        (parse_type, "float[2]", "unknown dtype 'float'"),
        (Layout.parse, "", "is no layout"),
        (Layout.parse, "NCHW\n", "is no layout"),
        (Layout.parse, "NCHW4", "is no layout"),
        (Layout.parse, "NHW4c", "the axis C just once"),
        (Layout.parse, "NCN", "the axis N just once"),
        (Layout.parse, "C0c", ">= 1"),
        (Layout.parse, f"C{2**63}c", "fit int64"),
        (Layout.parse, "C" + "2c" * 100_000, "1 to 64 axes"),
        (NamedLayout.parse, "4ry6", "pairs of a size and a name"),
        (NamedLayout.parse, "0i", ">= 1"),
        (NamedLayout.parse, "9" * 5000 + "i", "fit int64"),
        (NamedLayout.parse, "1i" * 65, "1 to 64 pairs"),
        (IndexMap.parse, "i, i -> i", "not distinct"),
        (IndexMap.parse, "i -> j", "j is not one of the variables"),
        (IndexMap.parse, "i -> (i)", "is not `v // a % m * k`"),
        (IndexMap.parse, "i -> i % 2 // 2", "is not `v // a % m * k`"),
        (IndexMap.parse, "i -> i // 1", ">= 2"),
        (IndexMap.parse, "i -> " + "i, " * 64 + "i", "more than 64 pieces"),
        (IndexMap.parse, "i -> " + " " * 20_000 + "i", "the limit is 20000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else value.__qualname__,
)
def test_a_refusal_is_short_and_names_the_cause(parse, text, message):
    with pytest.raises(ShapeError) as refusal:
        parse(text)
    assert message in str(refusal.value)
    assert len(str(refusal.value)) < 250
