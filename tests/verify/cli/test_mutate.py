from collections import Counter

import pytest

pytestmark = pytest.mark.slow


def test_a_users_operator_and_its_helper_are_mutated(cli, project):
    before = {file: file.read_text() for file in project.path.glob("*.py")}
    done = cli("mutate", "--module", "mine.py", "--jobs", 1, "--profile", "quick")
    mutants = project.report()["mutants"]
    outcomes = Counter(mutant["outcome"] for mutant in mutants["items"])
    assert done.status == 0
    assert (mutants["total"], mutants["killed"]) == (outcomes.total(), outcomes["killed"])
    assert {mutant["location"].partition(":")[0] for mutant in mutants["items"]} == {
        "mine.py",
        "helpers.py",
    }
    assert {"in-bounds", "fuzz"} <= {mutant["killed_by"] for mutant in mutants["items"]}
    assert f"{mutants['killed']} of" in done.out
    assert before == {file: file.read_text() for file in before}


def test_a_refuted_operator_has_no_mutants(cli, project):
    project.count_with("size // 2")
    assert cli("mutate", "--module", "mine.py", "--jobs", 1, "--profile", "quick").status == 1
    assert project.report()["mutants"]["total"] == 0


def test_shared_code_is_mutated_once_and_killed_by_any_of_its_users(cli, project):
    project.write(
        "two.py",
        """
        from shapeproof.ops import Tensor, operator

        def longer(size):
            return size + 1

        @operator
        def lax(data: Tensor):
            return Tensor([longer(data.rank)], "bool")

        @operator
        def strict(data: Tensor):
            return Tensor([longer(data.rank)], "bool")

        strict.law("one more")(lambda out, data: out.shape[0] == data.rank + 1)
        """,
    )

    def fates(*names):
        done = cli("mutate", *names, "--module", "two.py", "--jobs", 1, "--profile", "quick")
        items = project.report()["mutants"]["items"]
        assert all(
            mutant["change"] in done.out for mutant in items if mutant["outcome"] == "survived"
        )
        return [(mutant["operator"], mutant["outcome"], mutant["killed_by"]) for mutant in items]

    assert fates("lax")[0] == ("lax", "survived", "")
    assert sorted(fates()) == [
        ("lax", "killed", "well-formed"),
        *[("strict", "killed", "one more")] * 2,
    ]


def test_an_unknown_operator_is_bad_input(cli):
    done = cli("mutate", "tiel")
    assert (done.status, "did you mean 'tile'" in done.err) == (2, True)


def test_past_the_limit_a_sample_is_tried_and_said_to_be_one(cli, project):
    done = cli("mutate", "--module", "mine.py", "--jobs", 1, "--profile", "quick", "--most", 2)
    assert 1 <= project.report()["mutants"]["total"] <= 2
    assert "A random 2 of" in done.out
