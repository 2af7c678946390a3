"""Running the checks of an operator that `from_torch` made."""

from collections.abc import Sequence
from functools import partial

from ...reports.records import Check, Counterexample
from ..scopes.profiles import Profile
from ..triton.running import kernel_of, with_faults_seen
from .launchers import prove_launcher
from .operator import FAKE, FUZZ, TorchOperator

_GUESSES_A_CASE = 12


def run_checks(
    operator: TorchOperator, names: Sequence[str], profile: Profile, seed: int
) -> dict[str, Check]:
    done = prove_launcher(operator, names, profile)
    if operator.schema is None:
        done[FAKE] = Check("fuzz", FAKE, "skipped", "none", "only a custom op has a fake function")
    # A proof of `fake` is about shapes and strides. Only running shows what it does on symbols.
    proved = done.pop(FAKE) if FAKE in done and done[FAKE].status == "proved" else None
    if fuzzed := [name for name in names if name not in done]:
        done |= _fuzzed(operator, fuzzed, profile, f"{operator.name} {seed}")
    if proved is not None and done[FAKE].status != "refuted":
        done[FAKE] = proved
    return {name: with_faults_seen(name, done) for name in names}


def check_at(operator: TorchOperator, name: str, stored: Counterexample) -> Check:
    """Returns `fake` or `fuzz`, run at the call of an earlier counterexample."""
    from .growth import Growth
    from .probing import Prober
    from .records import counterexample_of, example_of
    from .trial import TorchTrial

    example = example_of(kernel := kernel_of(operator), stored)
    result = partial(Check, "fuzz", name, scope="one call")
    with Prober(kernel) as prober, TorchTrial(kernel, Growth(prober), name) as trial:
        trial.seconds = 6.0
        verdict, failures = trial.judge(example)
        found = [counterexample_of(trial, example, x) for x in failures]
    if found := sorted(found, key=lambda other: other.kind != stored.kind):
        return result("refuted", cases=1, counterexample=found[0], further=found[1:])
    if verdict.doubt:
        return result("unknown", reason=verdict.doubt)
    if verdict.validity == "discarded":
        return result("skipped", reason=f"the call was discarded, since {verdict.discarded}")
    return result("passed", reason=verdict.left_out, cases=1)


def _fuzzed(
    operator: TorchOperator, names: Sequence[str], profile: Profile, seed: str
) -> dict[str, Check]:
    from .campaign import TorchCampaign
    from .discovery import Discovery
    from .probing import Prober
    from .trial import TorchTrial

    done, kernel = {}, kernel_of(operator)
    with Prober(kernel) as prober:
        discovery = Discovery(prober, seed, profile.max_rank)
        discovery.search(_GUESSES_A_CASE * profile.cases)
        for name in (name for name in (FAKE, FUZZ) if name in names):
            prober.renew()
            with TorchTrial(kernel, discovery.growth, name) as trial:
                done[name] = TorchCampaign(discovery, trial, profile, seed).run(name)
    return done
