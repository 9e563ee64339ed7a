import os
from contextlib import nullcontext

import hypothesis
import pytest
from stalls import ComputerStalledError, blaming_stalls

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
os.environ.setdefault(
    "OPENBLAS_NUM_THREADS", "1"
)  # as `feat` sets it; idle threads would spin on the other tests' core
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"  # compiling MJX takes longer than the tests use it
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of nodes would compile the package anew
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "ros" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=3, reruns_delay=5, only_rerun=[ComputerStalledError.__name__]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with blaming_stalls() if "ros" in item.fixturenames else nullcontext():
        return (yield)


@pytest.fixture
def ros(tmp_path):
    """A private ROS domain, with a node that listens in and the means to start processes there."""
    from harness import Domain

    with Domain(tmp_path) as domain:
        yield domain


@pytest.fixture
def feat(capsys, tmp_path, monkeypatch):
    """Runs the `feat` command in a scratch folder, and returns its exit code, output and errors."""
    from feat_ros.cli.main import main

    monkeypatch.chdir(tmp_path)

    def call(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def other_robots(tmp_path_factory):
    """Barely trained policies for the two other shipped robots."""
    from feat_ros.training.loop import train

    folder = tmp_path_factory.mktemp("robots")
    return {task: train(folder / task, task=task, steps=256, envs=8, batch=256) for task in ("walker2d", "ant")}
