import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """No test reads what another run has left, or leaves anything in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
