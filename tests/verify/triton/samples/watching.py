"""One call of a launcher, as the fuzzer makes it."""

from shapeproof.verify.triton.interpreter.launching import call_checked, interpreting
from shapeproof.verify.triton.interpreter.watch import Watch


def run_watched(launcher, arguments):
    with interpreting(Watch()) as watch:
        return call_checked(watch, launcher, arguments)
