"""What makes the whole suite quick on few cores. No test depends on it."""

import gc
import os

import pytest


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests spend a quarter of their time waiting for clients and servers."""
    cores = yield
    return cores if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS") else cores + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks and the tests themselves are a million objects, which every full collection would walk."""
    gc.set_threshold(10_000)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
