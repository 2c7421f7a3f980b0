"""Settings and fixtures that every test shares."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=30, derandomize=True, **_common)
settings.register_profile("thorough", max_examples=400, derandomize=False, **_common)
settings.load_profile(os.environ.get("TG_TEST_PROFILE", "quick"))

# NumPy's threads would spin on cores that other tests need. It reads this when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The cases live to the end, so the garbage collector need not walk them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that TG_DATA_DIR names."""
    folder = os.environ.get("TG_DATA_DIR")
    if not folder:
        pytest.skip("needs the public data sets: set TG_DATA_DIR")
    return Path(folder)


@pytest.fixture(scope="session")
def missing():
    """Call it with a system package that a test lacks. CI installs them all, so there it fails."""

    def report(package):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Debian's {package}")

    return report
