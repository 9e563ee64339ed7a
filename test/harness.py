"""Real processes on real DDS, for the graph tests and the benchmarks."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from benchmarks import FEAT
from feat_ros.nodes.executor_thread import executor_thread

ROOT = Path(__file__).parents[1]
TUMBLING = ROOT / "test/tumbling.yaml"
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STREAM = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
DOMAINS = itertools.count(os.getpid() * 7)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.005)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Process:
    """A command in its own process group, which is killed whole at its time limit."""

    def __init__(self, command, log, env, limit):
        self.log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)), cwd=log.parent, env=env, stdout=file, stderr=file, start_new_session=True
            )
        if "lockstep:=true" not in command:  # a robot in real time does not share its cores with the other tests
            with suppress(OSError):  # this takes root
                Path(f"/proc/{self.popen.pid}/autogroup").write_text("-10")
        self.timer = threading.Timer(limit, self.kill)
        self.timer.daemon = True
        self.timer.start()

    def signal(self, number):
        """To the whole group, as a terminal sends Ctrl-C."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        """A deadman leaves the group."""
        family = self._family() if self.popen.poll() is None else ()
        self.signal(signal.SIGKILL)
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def nodes(self):
        return {words[4]: child for child, words in self._family().items() if "feat_ros.nodes.executables" in words}

    def _family(self):
        found = {}
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.popen.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    found[child] = child.cmdline()
        return found

    def wait(self, seconds=60):
        return self.popen.wait(seconds)

    @property
    def output(self):
        return self.log.read_text()

    def summary(self, seconds=60):
        """Waits for a clean exit."""
        assert self.wait(seconds) == 0, self.output
        assert "Traceback" not in self.output, self.output
        return json.loads(
            next(line[line.index("{") :] for line in self.output.splitlines() if '{"format_version"' in line)
        )

    def close(self):
        self.timer.cancel()
        self.kill()
        self.popen.wait()
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(f"--- {self.log.name}\n{self.output[-5000:]}")


class Domain(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.started = folder, 0
        number = self._free_domain()
        self.env = os.environ | {
            "ROS_DOMAIN_ID": str(number),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_LOG_DIR": str(folder / "ros_log"),
        }
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOG_DIR=self.env["ROS_LOG_DIR"])
        context = rclpy.Context()
        context.init(args=[], domain_id=number)
        self.callback(context.shutdown)
        self.node = rclpy.create_node("probe", context=context)
        self.callback(self.node.destroy_node)
        self.enter_context(executor_thread(self.node))
        self.clients = {}

    def _free_domain(self):
        """One that no other test or benchmark on this host holds."""
        holder = self.enter_context(socket.socket(socket.AF_UNIX))
        for number in (20 + count % 80 for count in DOMAINS):
            with suppress(OSError):
                holder.bind(f"\0feat_ros tests, domain {number}")
                return number
        return None

    def start(self, *command, limit=120, env=None):
        self.started += 1
        process = Process(command, self.folder / f"process{self.started}.log", env or self.env, limit)
        self.callback(process.close)
        return process

    def run(self, limit=120, **arguments):
        return self.start(*FEAT, "run", *(f"{name}:={value}" for name, value in arguments.items()), limit=limit)

    def listen(self, kind, topic, qos=STREAM, keep=lambda message: message.data):
        """A list that grows by `keep(message)`."""
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(keep(message)), qos)
        return heard

    def latched(self, kind, topic):
        """A list that grows by each value that differs from the one before."""
        heard = []
        self.node.create_subscription(kind, topic, lambda m: heard[-1:] == [m.data] or heard.append(m.data), LATCHED)
        return heard

    def reports(self, keep):
        """A list that grows by `keep(status)` for each of the monitor's diagnostics."""
        heard = []

        def take(message):
            heard.extend(keep(status) for status in message.status if status.name.endswith("safety_monitor"))

        self.node.create_subscription(DiagnosticArray, "/diagnostics", take, STREAM)
        return heard

    def states(self, prefix=""):
        return self.latched(String, f"{prefix}safety/state")

    def _call(self, kind, name, request):
        if name not in self.clients:
            self.clients[name] = self.node.create_client(kind, name)
        assert self.clients[name].wait_for_service(30), f"no service {name}"
        future = self.clients[name].call_async(request)
        wait_for(future.done, 10)
        return future.result()

    def trigger(self, name):
        return self._call(Trigger, name, Trigger.Request())

    def set_parameter(self, node, name, value):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self._call(SetParameters, f"{node}/set_parameters", request).results[0]


def stamp(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def agreeing_report(feat, bag, summary):
    """The bag's report, whose figures and listings must be those of the exit summary."""
    assert feat("report", bag)[0] == 0
    page = Path(bag, "report.html").read_text()
    for words, key in (("Control periods", "periods"), ("Falls", "falls"), ("Stops for a fault", "interventions")):
        assert f"<td>{words}</td><td>{summary[key]}</td>" in page
    assert f"<td>{summary['cost']:.4f}</td>" in page and f"{summary['violations']} violations" in page
    assert page.count("<td>fault</td>") == summary["interventions"] and "None" not in page.replace("None.", "")
    for key in (key for key in summary if key.startswith("violations/")):
        spells = re.findall(rf"<td>[\d.]+</td><td>{key.partition('/')[2]}</td><td>(\d+)</td></tr>", page)
        assert sum(map(int, spells)) == summary[key]
    return page
