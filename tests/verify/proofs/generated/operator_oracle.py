"""Holding each verdict on a generated operator against brute force."""

import re
from contextlib import suppress
from itertools import combinations
from random import Random
from types import NoneType

import numpy as np

from shapeproof import ops, verify
from shapeproof.codegen.schedules.sharing import Threads
from shapeproof.ops.execution import Engine
from shapeproof.shapes import ShapeError

from .findings import ANY_RANK, Findings
from .interpreter import Interpreter
from .operators import DRAFT, IMPORTS, generate_operator
from .signatures import INDICES, Call
from .stages import BOUND


def examine_operators(seeds, calls_per_shape=4, builds=1):
    """Checks the operator of each seed. `builds` of its structures are also compiled and run."""
    findings = Findings()
    for seed in seeds:
        _Examination(seed, calls_per_shape, builds, findings).run()
    return findings


def is_in_scope(scope, signature, call):
    """Returns whether a scope names a call. A clause that is not known here is an error."""
    rank = max(len(shape or ()) for shape in call.shapes)
    variadic, ranks = len(call.shapes) - len(signature.inputs) + 1, []
    for clause in scope.split("; "):
        if found := re.fullmatch(r"rank <= (\d+)(?: with (.*))?", clause):
            ranks += [int(found[1])] if found[2] in (None, *_modes(call)) else []
        elif found := re.fullmatch(r"<= (\d+) variadic inputs", clause):
            if variadic > int(found[1]):
                return False
        # No list is longer than its call's rank needs, so the rank is its only bound.
        elif not re.fullmatch(f"{ANY_RANK}|lists of .*|.* is always refused", clause):
            raise ValueError(f"the oracle cannot read the scope {scope!r}")
    return rank <= max(ranks, default=rank)


class _Examination:
    def __init__(self, seed, calls_per_shape, builds, findings):
        self.seed, self.random, self.findings = seed, Random(seed), findings
        self.generated = generate_operator(seed)
        self.signature = self.generated.signatures["generated"]
        self.interpreter = Interpreter(self.generated)
        calls = {repr(x): x for x in self.signature.calls(self.random, calls_per_shape)}
        self.outcomes = [(call, self.interpreter.run(call)) for call in calls.values()]
        self.samples = self.sample(builds)

    def run(self):
        counts = self.findings.counts
        counts["operators"] += 1
        try:
            operator = self.declare()
        except (TypeError, ValueError):
            counts["declarations refused"] += 1
            return
        counts["calls brute-forced"] += len(self.outcomes)
        counts["valid calls"] += sum(outcome.shape is not None for _, outcome in self.outcomes)
        names = [name for name in verify.check_names(operator) if name != "fuzz"]
        try:
            result = verify.check_operator(operator, checks=names, profile="quick")
        except Exception as error:
            self.contradict("no verdict", "any", repr(error))
            return
        counts[f"operators {result.status}"] += 1
        before = len(self.findings.contradictions)
        for check in result.checks:
            name = re.sub(r" \d+", "", check.name)
            self.findings.verdicts[name, check.status] += 1
            if check.status == "proved":
                self.findings.verdicts[name, ANY_RANK] += check.scope == ANY_RANK
                self.challenge_proof(check)
            elif check.status == "refuted":
                self.challenge_refutation(operator, check)
        # Once a proof is known to be false, the kernel might write anywhere.
        if len(self.findings.contradictions) == before and result["well-formed"].status == "proved":
            self.compare_inference(operator, result["well-formed"].scope)
            if result["schedule"].status == "proved":
                self.compare_values(operator, result["schedule"].scope)

    def declare(self):
        namespace = {"__name__": "generated"}
        exec(IMPORTS + self.generated.declarations, namespace)
        for call, _ in self.samples if DRAFT in self.generated.declarations else ():
            with suppress(ShapeError):
                self.execute(namespace["generated"], call)
        exec(self.generated.statements, namespace)
        return namespace["generated"]

    def contradict(self, kind, check, evidence):
        self.findings.contradict(self.seed, kind, check, evidence)

    def within(self, scope):
        return [
            (call, outcome)
            for call, outcome in self.outcomes
            if is_in_scope(scope, self.signature, call)
        ]

    def faulty_calls(self, name, scope):
        return [call for call, outcome in self.within(scope) if name in outcome.faults]

    def challenge_proof(self, check):
        valid = [call for call, outcome in self.within(check.scope) if outcome.shape is not None]
        # A scope names every mode, so one that has no valid call in it must not hide a fault.
        modes = {mode for call in valid for mode in _modes(call)}
        unseen = [x for x in self.faulty_calls(check.name, ANY_RANK) if _modes(x) - modes]
        for call in [*self.faulty_calls(check.name, check.scope), *unseen][:1]:
            self.contradict("false proof", check.name, f"{check.scope}, but not {call}")
        if (
            check.name == "satisfiable"
            and not valid
            and not self.faulty_calls("well-formed", check.scope)
        ):
            self.contradict("false proof", check.name, "no small call is valid")

    def challenge_refutation(self, operator, check):
        found = check.counterexample
        if check.name == "satisfiable":
            is_confirmed = self.has_impossible_requirement(check.scope)
        elif check.name in ("schedule", "disjoint-writes"):
            is_confirmed = self.generated.has_wrong_schedule or self.schedule_fails(operator, found)
        else:
            verdicts = {_shows(self.interpreter.run(x), check.name) for x in self.readings(found)}
            is_confirmed = True if True in verdicts else None if None in verdicts else False
            self.findings.note_search(bool(self.faulty_calls(check.name, check.scope)))
        evidence = found and f"{found.call}: {found.problem}"
        self.findings.note_counterexample(self.seed, check.name, is_confirmed, evidence)

    def has_impossible_requirement(self, scope):
        outcomes = [outcome for _, outcome in self.within(scope)]
        met = [outcome.observed.requirements for outcome in outcomes if outcome.shape is not None]
        stated = set().union(*(outcome.observed.requirements for outcome in outcomes))
        return not met or bool(stated.difference(*met))

    def schedule_fails(self, operator, counterexample):
        """Returns whether the scheduled loops fail to run, in a build that tests each access."""
        for call in self.readings(counterexample):
            outcome = self.interpreter.run(call)
            if outcome.faults & {"well-formed", "in-bounds"} or outcome.observed.has_overflowed:
                return True  # the schedule has inherited the compute's fault
            if outcome.observed.has_skipped_iterations:
                return None
            try:
                with suppress(ShapeError):
                    self.execute(operator, call, checked=True, schedule="drawn")
            except Exception:
                return True
        return False

    def readings(self, counterexample):
        """Yields the calls that a counterexample may stand for, with each value of the indices."""
        given = [tuple(shape) for shape in counterexample.shapes if shape is not None]
        attrs = {k: tuple(v) if type(v) is list else v for k, v in counterexample.attrs.items()}
        dtype = next((x for x in counterexample.dtypes if x and "float" in x), "int32")
        optional = [at for at, tensor in enumerate(self.signature.inputs) if tensor.is_optional]
        for count in range(len(optional) + 1):
            for absent in combinations(optional, count):
                shapes = list(given)
                for position in absent:
                    shapes.insert(position, None)
                extra = len(shapes) - len(self.signature.inputs)
                if extra == 0 or (extra > 0 and self.signature.inputs[-1].is_variadic):
                    indices = {*INDICES, *(size for shape in given for size in shape)}
                    yield from (Call(tuple(shapes), dtype, attrs, index) for index in indices)

    def compare_inference(self, operator, scope):
        """Checks that the rule that was proved is the one that `ops.infer` applies to numbers."""
        pairs = self.within(scope)
        for call, outcome in self.random.sample(pairs, min(len(pairs), 20)):
            tensors = self.interpreter.tensors(call)
            types = [x and f"{x.dtype}{list(x.shape)}" for x in tensors]
            try:
                shape = tuple(ops.infer(operator, *types, **call.attrs).outputs[0].shape)
            except ShapeError:
                shape = None
            if shape != outcome.shape and not outcome.is_beyond_limit:
                evidence = f"{call} gives {shape}, not {outcome.shape}"
                return self.contradict("other code runs", "well-formed", evidence)
        return None

    def sample(self, builds):
        """Returns faultless calls to run, of a few structures, since each needs its own build."""
        groups = {}
        for call, outcome in self.outcomes:
            is_bounded = all(len(shape or ()) <= BOUND for shape in call.shapes)
            if outcome.elements and not outcome.faults and is_bounded:
                ranks = [None if shape is None else len(shape) for shape in call.shapes]
                attrs = [
                    np.shape(value) if x.is_numeric and type(value) in (int, tuple) else value
                    for x, value in zip(self.signature.attributes, call.attrs.values(), strict=True)
                ]
                groups.setdefault(repr([ranks, call.dtype, attrs]), []).append((call, outcome))
        weights = [sum(len(outcome.elements) for _, outcome in x) for x in groups.values()]
        chosen = self.random.choices([*groups], weights, k=builds) if groups else []
        return [pair for key in dict.fromkeys(chosen) for pair in groups[key]]

    def compare_values(self, operator, scope):
        """Checks that a proved schedule lowers, and gives the values of the latest compute."""
        for call, outcome in self.samples:
            if is_in_scope(scope, self.signature, call):
                self.findings.counts["calls run"] += 1
                try:
                    result = self.execute(operator, call)
                    found = result.shape, result.ravel().tolist()
                except Exception as error:
                    found = error
                if found != (expected := (outcome.shape, outcome.elements)):
                    evidence = f"{call} gives {found!r:.80}, not {expected!r:.80}"
                    return self.contradict("other code runs", "schedule", evidence)
        return None

    def execute(self, operator, call, **build):
        def array(tensor):
            # There is room behind the elements, in case the kernel takes an input for its output.
            memory = np.array([*tensor.elements(), *[0] * 200], tensor.dtype)
            return memory[:-200].reshape(tensor.shape)

        arrays = [tensor and array(tensor) for tensor in self.interpreter.tensors(call)]
        with Engine(threads=Threads(most=3, grain=1), **build).active():  # however small a call
            return ops.run(operator, *arrays, **call.attrs)


def _modes(call):
    named = call.attrs.items()
    return {f"{name}={value!r}" for name, value in named if type(value) in (str, bool, NoneType)}


def _shows(outcome, name):
    """Returns whether a call breaks a check, or None if it could not be run to its end."""
    is_undefined = "well-formed" in outcome.faults and outcome.elements is None
    is_overflow = name == "no-overflow" and outcome.observed.has_overflowed
    if name in outcome.faults or is_overflow or is_undefined:
        return True
    is_stopped = name == "covered" and outcome.shape is not None and outcome.elements is None
    return None if is_stopped or outcome.observed.has_skipped_iterations else False
