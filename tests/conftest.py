import shutil

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test reads what another run has left, or leaves anything in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPEPROOF_CACHE_DIR", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(autouse=True)
def _no_earlier_failure(_own_cache):
    """A test must find its fault itself, and not be handed the one that another test found."""
    for failures in _own_cache.glob("failures-*"):
        shutil.rmtree(failures)
