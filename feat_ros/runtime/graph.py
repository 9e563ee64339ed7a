"""The one description of the graph: its arguments and its nodes. `feat run` and the launch file both read it."""

import json
import time
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from feat_ros.core.config import Method, Seed, Whole, read_yaml, validate
from feat_ros.core.disturbance import Disturbance
from feat_ros.core.errors import InputError, missing_extra
from feat_ros.core.files import absolute, locate, relative_to_file, share, shipped_policy
from feat_ros.core.hardware import SIM_TOPICS, Hardware, Safety, Wiring, require_ros_name
from feat_ros.core.rules import Bounds
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Assembler

DEFAULT_POLICY, DEFAULT_BRAKE = "feat_plus", "brake"
SENSOR_FAULTS = ("sigma", "gain_error", "offset_error", "dropout")
BODY_CHANGES = ("delay", "mass", "friction", "strength")
PATHS = ("record", "out", "summary")
RECORDING_VERSION = 1  # of the topics in a bag; it is on `safety/settings`, whoever records them
EXIT_SECONDS = 12  # enough for the longest stop
SUPERVISOR = "FEAT_ROS_SUPERVISOR"  # holds the process id of `feat run`, whose death counts as a SIGTERM


def _off_is_false(value: Any) -> Any:
    word = str(value).lower()
    return "false" if word in ("off", "no", "0", "none") else word


Word = BeforeValidator(lambda value: str(value).lower())


class GraphSettings(Disturbance):
    robot: Annotated[Literal["sim", "hardware"], Word] = Field("sim", description="sim or hardware")
    policy: str = Field(shipped_policy(DEFAULT_POLICY), description="a shipped name, a policy file or a run folder")
    brake: str | None = Field(
        None, description="the policy that stops the robot, or `damping`; by default the shipped one, if it fits"
    )
    train: Annotated[Literal["false", "sim", "robot"], BeforeValidator(_off_is_false)] = Field(
        "false", description="sim: transfer in a private simulation; robot: learn from the running robot"
    )
    method: Method | None = Field(None, description="the trainer's method: cpo, feat, cpo_plus or feat_plus")
    steps: Whole | None = Field(None, ge=1, description="the steps that the trainer learns from")
    out: str | None = Field(None, description="the trainer's run folder; by default a new one under runs/")
    resume: bool = Field(False, description="the trainer goes on from the checkpoint in `out`")
    lockstep: bool = Field(
        False, description="the simulator waits for each command: repeatable, and as fast as it can go"
    )
    duration: float = Field(0.0, ge=0, le=1e9, description="seconds of robot time until a clean exit; 0 runs on")
    seed: Seed = Field(0, description="seeds the start states, the noise and the trainer")
    config: str | None = Field(
        None, description="a YAML file with any of these, and `hardware`, `safety` and `training`"
    )
    namespace: str = Field("", description="ROS namespace of every node")
    record: str | None = Field(None, description="a new folder for an MCAP bag of every topic")
    summary: str | None = Field(None, description="a file for the exit summary, as JSON")
    view: bool = Field(False, description="serve the live page, and publish markers for RViz")
    view_host: str = Field("127.0.0.1", description="the address that the page listens on; it has no login")
    view_port: Whole = Field(8080, ge=1, le=65535, description="the page's port")
    discovery: Annotated[Literal["localhost", "environment"], Word] | None = Field(
        None, description="localhost (the default in sim), or environment to leave ROS's own setting alone"
    )
    hardware: Hardware = Hardware()
    safety: Safety = Safety()
    training: dict[str, Any] = {}

    @field_validator("namespace")
    @classmethod
    def _ros_name(cls, name: str) -> str:
        return name.strip("/") and require_ros_name(name.strip("/"))

    @property
    def simulated(self) -> bool:
        return self.robot == "sim"

    @property
    def environment(self) -> dict[str, str]:
        return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"} if self.discovery == "localhost" else {}

    @property
    def noisy(self) -> bool:
        """Whether the noise node runs."""
        return self.simulated or any(getattr(self, name)[1] for name in SENSOR_FAULTS)


ARGUMENTS = {name: str(field.description) for name, field in GraphSettings.model_fields.items() if field.description}


def _read(path: Path) -> dict[str, Any]:
    saved = relative_to_file(read_yaml(path), path, names=("policy", "brake"), paths=PATHS)
    validate(GraphSettings, saved, path)
    return saved


def resolve(arguments: dict[str, Any]) -> GraphSettings:
    """The arguments over the config file over the defaults. An empty argument counts as not given."""
    given = {name: value for name, value in arguments.items() if value not in ("", None)}
    stated = validate(GraphSettings, given, "argument")
    saved: dict[str, Any] = {}
    if stated.config:
        path = locate(stated.config, "config", ".yaml")
        saved = _read(path)
        given["config"] = str(path)
    merged = validate(GraphSettings, saved | given, "argument")
    defaults: dict[str, Any] = (
        {"sigma": 0.1, "discovery": "localhost"} if merged.simulated else {"discovery": "environment"}
    )
    if not merged.simulated:
        defaults |= _read(share() / "config" / "hardware.yaml")
        for name in ("lockstep", *BODY_CHANGES):
            if getattr(merged, name) != GraphSettings.model_fields[name].default:
                raise InputError(f"{name}: only a simulation has this; leave it out with robot:=hardware")
    return validate(GraphSettings, defaults | saved | given, "argument")


class Setup:
    """The settings with their policy, checked against each other."""

    def __init__(self, settings: GraphSettings) -> None:
        self.settings = settings
        self.policy = load_policy(settings.policy)
        self.rules = self.policy.manifest.rules()
        self.period = self.rules.task.control_period
        try:
            self.wiring = Wiring(Hardware(topics=SIM_TOPICS) if settings.simulated else settings.hardware, self.rules)
            Bounds(settings.safety.hard_limits, self.rules.robot)
        except InputError as error:
            raise InputError(f"{settings.config or 'config/hardware.yaml'}: {error}") from None
        self.topics = self.wiring.hardware.topics

    def assembler(self, after_noise: bool = False) -> Assembler:
        """For the robot's own topics, or for the noise node's, which are in the model's conventions."""
        wiring = Wiring(Hardware(), self.rules) if after_noise else self.wiring
        return Assembler(self.rules.robot, wiring, self.settings.simulated, self.settings.lockstep)

    def brake(self) -> Policy | None:
        """The brake policy, or None to brake by damping."""
        name = self.settings.brake
        if name == "damping":
            return None
        brake = load_policy(name or shipped_policy(DEFAULT_BRAKE))
        if brake.manifest.task.name != "brake":
            raise InputError(f"brake: {brake.origin} was not trained to stop; train one with `feat train --task brake`")
        difference = brake.manifest.mismatch(self.rules)
        if difference and name:
            raise InputError(f"brake: {brake.origin} does not fit the policy's robot, where {difference}")
        if difference and not self.settings.simulated:
            raise InputError(
                "brake: the shipped brake does not fit this robot; train one with `feat train --task brake --brake-for "
                "POLICY` and give brake:=FILE, or accept brake:=damping"
            )
        return None if difference else brake


@dataclass(frozen=True)
class Process:
    executable: str
    arguments: list[str]
    environment: dict[str, str]

    def ends_graph(self, exit_code: int) -> bool:
        """Whether the others are told to exit too. Code 2 is a node that refused its input as it started."""
        return exit_code == 2 or self.executable in ("simulator", "safety_monitor")


def plan(arguments: dict[str, str], foreign: bool = False) -> list[Process]:
    """The nodes to start. Whatever is wrong with the input is raised here, once, before any of them runs.

    With `foreign`, other launch files' arguments may be mixed in, so only a near miss of ours is a mistake.
    """
    if foreign:
        arguments = {name: value for name, value in arguments.items() if get_close_matches(name, ARGUMENTS, 1, 0.78)}
    settings = resolve(arguments)
    Setup(settings).brake()
    nodes = {  # each with whether it runs, and the modules that it needs
        "simulator": (settings.simulated, ("mujoco", "gymnasium")),
        "noise_injector": (settings.noisy, ()),
        "controller": (True, ()),
        "safety_monitor": (True, ("rclpy",)),
        "trainer": (settings.train != "false", ("torch", "mujoco")),
        "recorder": (settings.record is not None, ("mcap",)),
        "viewer": (settings.view, ("viser", "mujoco")),
    }
    for module in (module for runs, modules in nodes.values() if runs for module in modules):
        if not find_spec(module):
            raise InputError(missing_extra(module))
    parameters: dict[str, Any] = {name: value for name, value in arguments.items() if value != ""}
    if settings.train != "false":
        parameters["out"] = settings.out or time.strftime(f"runs/{settings.train}-%Y%m%d-%H%M%S")
        if not settings.resume:
            _require_unused("out", absolute(parameters["out"]), "add resume:=true, or choose another")
    if settings.record:
        _require_unused("record", absolute(settings.record), "choose another")
    if settings.summary and (absolute(settings.summary).is_dir() or not absolute(settings.summary).parent.is_dir()):
        raise InputError(f"summary: {settings.summary} must be a file in a folder that exists")
    words = ["--ros-args", *(["-r", f"__ns:=/{settings.namespace}"] if settings.namespace else [])]
    for name, value in parameters.items():
        words += ["-p", f"{name}:={json.dumps(str(value), ensure_ascii=False)}"]  # quoted, or ROS would read it as YAML
    environment = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"} | settings.environment
    return [Process(name, words, environment) for name, (runs, _) in nodes.items() if runs]


def _require_unused(name: str, folder: Path, advice: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{name}: {folder} exists and is not an empty folder; {advice}")
