"""The graph's latency, throughput, start-up and memory, measured from outside it."""

import gc
import queue
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray
from test_graph_go2 import Joystick
from test_graph_hardware import Bench

from benchmarks.training import Row
from feat_ros.runtime.policy import load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.safety.shielding import Shielding
from harness import FEAT, ROOT, STREAM, Domain, stamp, wait_for

PERIOD = 0.05
JOINTS = ["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"]


class Pinger:
    """Plays a robot that sways on the spot, at 20 Hz. The clock runs from before its first message to the answer."""

    def __init__(self, ros: Domain, echo: bool) -> None:
        self.ros, self.rng, self.answers = ros, np.random.default_rng(0), queue.SimpleQueue()
        self.sway = 0.0  # its joints must move once it is armed, or the monitor stops for commands without effect
        self.messages = self.imu, self.odom, self.joints = (
            Imu(),
            Odometry(),
            JointState(name=JOINTS, velocity=[0.0] * 6),
        )
        topics = ("/imu_sensor_broadcaster/imu", "/odom", "/joint_states")
        self.outputs = [
            (ros.node.create_publisher(type(m), t, 10), m) for m, t in zip(self.messages, topics, strict=True)
        ][2 * echo :]
        answer = (JointState, "/echo") if echo else (Float64MultiArray, "/effort_controller/commands")
        ros.node.create_subscription(*answer, lambda _: self.answers.put(time.perf_counter()), 10)
        gc.freeze()  # a full collection in this large process would silence the robot
        self.due = time.perf_counter()

    def ping(self) -> float:
        """Milliseconds until the answer; infinite if none came within the period."""
        self.imu.angular_velocity.y, height, *position = self.rng.normal(0, 1e-3, 8).tolist()
        self.odom.pose.pose.position.z, self.joints.position = 0.6 + height, position
        phase = 6 * time.perf_counter()
        self.joints.position[0] += self.sway * np.sin(phase)
        self.joints.velocity[0] = 6 * self.sway * np.cos(phase)
        self.due = max(self.due + PERIOD, time.perf_counter())
        time.sleep(max(0.0, self.due - time.perf_counter()))
        stamp = self.ros.node.get_clock().now().to_msg()
        for message in self.messages:
            message.header.stamp = stamp
        while not self.answers.empty():
            self.answers.get()
        began = time.perf_counter()
        for publisher, message in self.outputs:
            publisher.publish(message)
        try:
            return 1000 * (self.answers.get(timeout=0.9 * PERIOD) - began)
        except queue.Empty:
            return np.inf

    def until(self, ready: Callable[[], object]) -> None:
        wait_for(lambda: (self.ping(), ready())[1], 90)

    def measure(self, seconds: float) -> np.ndarray:
        self.sway = 0.2
        return np.array([self.ping() for _ in range(round(seconds / PERIOD))])


def percentiles(times: np.ndarray) -> tuple[float, float]:
    return tuple(np.percentile(times, (50, 99), method="higher"))


def latency(folder: Path, seconds: float = 20) -> Iterator[Row]:
    with Domain(folder) as ros:
        ros.start(sys.executable, ROOT / "benchmarks/echo.py")
        pinger = Pinger(ros, echo=True)
        pinger.until(lambda: pinger.ping() < np.inf)
        echo, _ = percentiles(pinger.measure(seconds))
    with Domain(folder) as ros:
        states, pinger = ros.states(), Pinger(ros, echo=False)
        ros.run(robot="hardware", shield="false")
        pinger.until(lambda: states and ros.trigger("safety/arm").success)
        median, tail = percentiles(pinger.measure(seconds))
    yield "Sensor to torque ÷ bare echo, medians", f"{median / echo:.1f}× ({median:.2f} and {echo:.2f} ms)"
    yield "Sensor to torque, p99", f"{tail:.2f} ms"


def loaded(folder: Path, seconds: float) -> Iterator[Row]:
    with Domain(folder) as ros:
        states, pinger = ros.states(), Pinger(ros, echo=False)
        graph = ros.run(
            seconds + 200, robot="hardware", shield="false", sigma=0.1, train="sim", steps="1e10", out="transfer"
        )
        pinger.until(lambda: "of training" in graph.output and ros.trigger("safety/arm").success)
        nodes, times, memory = graph.nodes(), [], []
        for share in (0.1, 0.9):
            times.append(pinger.measure(share * seconds))
            memory.append({name: nodes[name].memory_info().rss / 1e6 for name in ("controller", "safety_monitor")})
        stops = [line.partition("BRAKING")[2] for line in graph.output.splitlines() if "BRAKING" in line]
        times, state = np.concatenate(times), states[-1] + "".join(stops[:1])
    yield (
        f"With the noise node and the trainer, p99 over {seconds:g} s",
        f"{percentiles(times)[1]:.2f} ms (median {percentiles(times)[0]:.2f})",
    )
    yield "The same, periods missed", f"{np.isinf(times).sum()} of {len(times):,}; ended {state}"
    for name in memory[0]:
        yield (
            f"Memory of the {name}, at {seconds / 10:g} and {seconds:g} s",
            f"{memory[0][name]:.0f} and {memory[1][name]:.0f} MB",
        )


def kilohertz(folder: Path, seconds: float) -> Iterator[Row]:
    """The Go2 trots on a circle."""
    times, figures, loads = _trot(folder, seconds)
    (median, tail), about = percentiles(times), f"Go2 with sensors at 1 kHz and its shield, {seconds:g} s"
    yield f"{about}: sample to targets", f"p99 {tail:.2f} ms (median {median:.2f})"
    yield "The same, periods missed", f"{figures['missed_periods']} of {len(times):,}; ended {figures['state']}"
    yield "The same, share of a core", ", ".join(f"{name} {load:.0f}%" for name, load in loads.items())
    yield "The Go2's shield alone, for one command", f"{_shield_time():.2f} ms"


def _shield_time() -> float:
    """Median milliseconds, after a control period of sleep each time, which leaves the caches cold."""
    shield, mdp = load_policy("go2_shield"), load_policy("go2").mdp
    shielding, state, times = Shielding(shield, mdp.actuation), np.zeros(mdp.robot.size), []
    for number in range(200):
        time.sleep(mdp.task.control_period)
        began = time.perf_counter()
        shielding.guard(number, mdp.actuation.standing, Sample(number, "", state), np.zeros(3))
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def _trot(folder: Path, seconds: float) -> tuple[np.ndarray, dict[str, str], dict[str, float]]:
    """Milliseconds from each answered sample's stamp until DDS received its targets, the figures, and the loads."""
    with Domain(folder) as ros:
        bench = Bench(ros, {"hz": 1000}, listens=False, program="go2_rig.py", limit=seconds + 90, config="go2_hardware")
        joystick, answers, outputs = Joystick(ros), [], []

        def on_answer(message: JointState, info: dict[str, int]) -> None:
            answers.append((stamp(message), info["source_timestamp"]))

        def on_output(_: bytes, info: dict[str, int]) -> None:
            outputs.append(info["received_timestamp"])

        ros.node.create_subscription(JointState, "policy/command", on_answer, STREAM)
        ros.node.create_subscription(Float64MultiArray, "/position_controller/commands", on_output, STREAM, raw=True)
        wait_for(lambda: ros.trigger("safety/arm").success, 20)
        joystick.command = (0.6, 0, 0.4)
        wait_for(lambda: bench.truth[-1]["motion"][0] > 0.4)
        nodes, first = bench.graph.nodes(), len(answers)
        for node in nodes.values():
            node.cpu_percent()
        time.sleep(seconds)
        loads, (sampled, answered) = (
            {name: node.cpu_percent() for name, node in nodes.items()},
            np.transpose(answers[first:-2]),
        )
        arrived = np.array([*outputs, 2**63 - 1])
        return (arrived[np.searchsorted(arrived, answered)] - sampled) / 1e6, bench.figures(), loads


def lockstep_and_start(folder: Path) -> Iterator[Row]:
    with Domain(folder) as ros:
        summary = ros.run(lockstep="true", duration=300).summary()
    yield "Lockstep through ROS ÷ real time", f"{summary['seconds'] / summary['wall_seconds']:.0f}×"
    helps, starts, heard = [], [], []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run([*FEAT, "--help"], capture_output=True, timeout=60, check=True)
        helps.append(time.perf_counter() - began)
        with Domain(folder) as ros:
            torques = ros.listen(Float64MultiArray, "sim/commands", keep=lambda _: time.perf_counter())
            began = time.perf_counter()
            graph = ros.run()
            wait_for(lambda graph=graph: ": ARMED" in graph.output)  # logged once the first torque has gone out
            starts.append(time.perf_counter() - began)
            heard.append(wait_for(lambda torques=torques: torques)[0] - began)
    yield "`feat --help`, median of 3", f"{np.median(helps):.2f} s"
    yield "`feat run` to first torque, median of 3", f"{np.median(starts):.1f} s"
    yield "The same, until a listener outside the graph hears one", f"{np.median(heard):.1f} s"
