import pytest

from shapeproof import ops
from shapeproof.shapes import ShapeError


def test_a_chain_gathers_only_the_essential_requirements():
    chain, x = ops.Chain(), "float32[H]"
    for _ in range(3):
        x, _ = chain.apply("split", x, indices_or_sections=2)
    assert str(x) == "float32[H // 8]"
    assert [(str(requirement), requirement.origin) for requirement in chain.requires] == [
        ("H % 8 == 0", "step 3 (split)")
    ]
    assert str(chain.result(x).bind({"H": 24}).outputs[0]) == "float32[3]"
    with pytest.raises(ShapeError, match=r"step 3 \(split\)"):
        chain.result(x).bind({"H": 12})


def test_a_refused_step_leaves_the_chain_as_it_was():
    chain = ops.Chain()
    chain.apply("stack", "float32[N]", "float32[3]")
    with pytest.raises(ShapeError, match=r"step 2 \(stack\)"):
        chain.apply("stack", "float32[M, N]", "float32[5, 4]")
    assert str(chain.apply("tile", "float32[M]", reps=[2])) == "float32[2*M]"
    assert [str(requirement) for requirement in chain.requires] == ["N == 3"]


def test_earlier_steps_settle_a_rank():
    chain = ops.Chain()
    chain.apply("stack", "float32[N]", "float32[1]")
    assert str(chain.apply("squeeze", "float32[N, 5]")) == "float32[5]"


def test_each_search_has_a_size_of_its_own():
    chain = ops.Chain()
    found = [chain.apply("argwhere", "bool[N]") for _ in range(2)]
    result = chain.result(chain.apply("concatenate", *found))
    assert str(result.outputs[0]) == "int32[nonzero + nonzero_1, 1]"
    assert [str(unknown) for unknown in result.unknowns] == [
        "0 <= nonzero <= N",
        "0 <= nonzero_1 <= N",
    ]
