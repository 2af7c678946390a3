import faulthandler
import multiprocessing
from itertools import count

import pytest

serials = count()


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture
def define(torch):
    """Makes an op through a `Library`, where PyTorch itself checks nothing."""

    def defined(schema, kernel, fake=None):
        name = f"defined::op{next(serials)}"
        torch.library.define(name, schema)
        torch.library.impl(name, "CPU", kernel)
        if fake is not None:
            torch.library.register_fake(name, fake)
        return getattr(torch.ops.defined, name.partition("::")[2]).default

    return defined


@pytest.fixture
def fails():
    """Runs a reproducer in a process of its own, and returns whether it fails as one should."""

    def run(script, names):
        faulthandler.disable()
        try:
            exec(script, names)
        except (NameError, SyntaxError, AttributeError, ImportError):
            raise SystemExit(9) from None

    def failing(script, **names):
        assert "shapeproof" not in script
        process = multiprocessing.get_context("fork").Process(target=run, args=(script, names))
        process.start()
        process.join()
        assert process.exitcode != 9, script
        return process.exitcode != 0

    return failing
