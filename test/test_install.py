"""Every way to install, each from a copy of the source and run in an empty folder."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest
from std_msgs.msg import String
from test_graph_hardware import Bench
from uv import find_uv_bin
from visualization_msgs.msg import MarkerArray

from harness import ROOT, free_port, wait_for

# Another environment must set up its own ROS wheels, and see nothing of a sourced ROS 2.
FOREIGN = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH", "AMENT_PREFIX_PATH", "ROS_DISTRO")
OLDEST_PYTHON = "3.12"
HAS_LAUNCH = all(find_spec(name) for name in ("launch_ros", "ros2launch"))


def call(*command, cwd=None, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "workspace/src/feat_ros"
    shutil.copytree(
        ROOT,
        folder,
        ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "runs", "build", "install", "log"),
    )
    return folder


class Environment:
    def __init__(self, ros, python=sys.executable):
        self.ros, self.bin = ros, ros.folder / "venv/bin"
        self.env = {name: value for name, value in ros.env.items() if name not in FOREIGN}
        call(python, "-m", "venv", "--without-pip", self.bin.parent)

    def pip(self, *words):
        return call(find_uv_bin(), "pip", *words, "--python", self.bin / "python", env=self.env)

    def install(self, requirement, *constraints):
        self.pip("install", *(f"--constraint={path}" for path in constraints), requirement)

    def feat(self, *words):
        return self.ros.start(self.bin / "feat", *words, env=self.env)


def test_a_wheel_drives_hardware_without_torch_or_mujoco_and_says_what_else_to_install(ros, source, monkeypatch):
    """Python and every library are at the oldest version that setup.py allows."""
    if not shutil.which(f"python{OLDEST_PYTHON}"):
        pytest.skip(f"Python {OLDEST_PYTHON} is not installed")
    monkeypatch.setenv("PYENV_VERSION", OLDEST_PYTHON)
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    (wheel,), venv = (source / "dist").glob("*.whl"), Environment(ros, f"python{OLDEST_PYTHON}")
    floors = ros.folder / "floors.txt"
    floors.write_text("\n".join(map("==".join, re.findall(r'"([\w-]+)>=([\d.]+)"', (ROOT / "setup.py").read_text()))))
    venv.install(f"{wheel}[robot,jazzy]", floors, ROOT / "constraints/jazzy.txt")
    installed = venv.pip("freeze")
    assert "torch" not in installed and "mujoco" not in installed
    for words, extra in ((["run"], "[sim]"), (["train", "--out", "o"], "[train]")):
        process = venv.feat(*words)
        assert process.wait() == 2 and extra in process.output
    bench, graph = Bench(ros, graph=False), venv.feat("run", "robot:=hardware", "duration:=15")
    bench.run_at_full_speed()
    assert graph.summary()["falls"] == 0
    bench.rests_upright()
    bench.rig.close()
    venv.install(f"{wheel}[view,report]", floors)
    port = free_port()
    markers = ros.listen(MarkerArray, "view/markers", keep=lambda message: len(message.markers))
    graph = venv.feat("run", "lockstep:=true", "record:=bag", "view:=true", f"view_port:={port}")
    wait_for(lambda: len(markers) > 20 and ": ARMED" in graph.output, 60)
    graph.signal(signal.SIGINT)
    assert graph.summary()["periods"] > 0
    for words in (["report", "bag"], ["evaluate", "feat_plus", "--episodes", "2", "--video", "run.mp4"]):
        assert venv.feat(*words).wait() == 0


def test_an_install_from_a_git_url_runs_the_main_job_on_kilted(ros, source):
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@test.invalid", "commit", "-m", "all"],
    ):
        call("git", *words, cwd=source)
    venv = Environment(ros)
    venv.install(f"feat_ros[sim,kilted] @ git+file://localhost{source}", ROOT / "constraints/python.txt")
    shutil.rmtree(source)
    graph = venv.feat("run", "duration:=10", "lockstep:=true")
    assert graph.summary()["speed"] > 4 and "XMLPARSER" not in graph.output and "deprecated" not in graph.output


def colcon(source, *words):
    return call(sys.executable, "-m", "colcon", *words, cwd=source.parents[1])


def sourced(ros, source, *command):
    return ros.start("bash", "-c", 'source "$0" && exec "$@"', source.parents[1] / "install/setup.bash", *command)


@pytest.mark.parametrize("flags", [[], ["--symlink-install"]], ids=["copied", "symlinked"])
def test_colcon_builds_a_package_that_runs(ros, source, flags):
    colcon(source, "build", *flags)
    prefix = source.parents[1] / "install/feat_ros"
    assert (prefix / "share/ament_index/resource_index/packages/feat_ros").exists()
    assert (prefix / "share/feat_ros/launch/transfer.launch.py").exists()
    for name in ("simulator", "noise_injector", "controller", "safety_monitor", "deadman", "trainer", "adapter"):
        assert os.access(prefix / "lib/feat_ros" / name, os.X_OK)
    graph = sourced(ros, source, prefix / "lib/feat_ros/feat", "run", "duration:=10", "lockstep:=true")
    assert graph.summary()["speed"] > 4 and str(source.parents[1]) in graph.output
    if flags:
        colcon(source, "test", "--return-code-on-test-failure", "--pytest-args", " test/test_learning.py")
        assert "0 errors, 0 failures" in (result := colcon(source, "test-result")) and " 0 tests" not in result


@pytest.mark.skipif(not HAS_LAUNCH, reason="ROS 2's launch tools (launch_ros, ros2launch) are not installed")
def test_the_launch_file_runs_the_graph_and_ends_it(ros, source):
    colcon(source, "build")
    states = ros.states()
    graph = sourced(
        ros, source, "ros2", "launch", "feat_ros", "transfer.launch.py", "sigma:=2e-1", "duration:=3", "train:=off"
    )
    summary = graph.summary()
    assert (summary["sigma"], summary["periods"], summary["interventions"]) == (0.2, 60, 0)
    assert graph.output.count("process has finished cleanly") == 4
    wait_for(lambda: states[-1] == "STOPPED")
    mistyped = sourced(ros, source, "ros2", "launch", "feat_ros", "transfer.launch.py", "sigam:=0.2")
    assert mistyped.wait() != 0 and "did you mean 'sigma'" in mistyped.output


PARENT = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace, SetParameter, SetParametersFromFile, SetRemap

def generate_launch_description():
    ours = IncludeLaunchDescription("workspace/install/feat_ros/share/feat_ros/launch/transfer.launch.py",
                                    launch_arguments=[("namespace", "a"), ("seed", "4")])
    shared = [PushRosNamespace("lab"), SetParameter("use_sim_time", True), SetParametersFromFile("params.yaml")]
    remap = SetRemap("safety/state", "state")
    return LaunchDescription([DeclareLaunchArgument("seeds", default_value="3"), GroupAction([*shared, remap, ours])])
"""


@pytest.mark.skipif(not HAS_LAUNCH, reason="ROS 2's launch tools (launch_ros, ros2launch) are not installed")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_under_a_parent_launch_file_the_graph_runs_and_does_not_outlive_its_launcher(ros, source, how):
    colcon(source, "build")
    (ros.folder / "parent.launch.py").write_text(PARENT)
    (ros.folder / "params.yaml").write_text(
        "/**: {ros__parameters: {sigma: 0.05, seed: 1, summary: out.json, gain: 2}}"
    )
    states, about = ros.latched(String, "lab/a/state"), ros.latched(String, "lab/a/safety/settings")
    graph = sourced(ros, source, "ros2", "launch", "./parent.launch.py")
    wait_for(lambda: about and states[-1:] == ["ARMED"])
    assert [json.loads(about[0])["settings"][key] for key in ("sigma", "seed", "use_sim_time")] == [0.05, 4, True]
    nodes = psutil.Process(graph.popen.pid).children()
    graph.popen.send_signal(how)
    wait_for(lambda: not any(node.is_running() and node.status() != "zombie" for node in nodes), 15)
    assert len(nodes) == 4 and json.loads((ros.folder / "out.json").read_text())["state"] == states[-1] == "STOPPED"
