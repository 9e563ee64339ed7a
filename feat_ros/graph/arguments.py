"""The graph's arguments, which `feat run`, the launch file and every node read alike."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from feat_ros.core.config import Method, Seed, Switch, Whole, read_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute, locate, relative_to_file, share, shipped_policy
from feat_ros.graph.ros_parameters import flat, from_parameters_file, is_parameters_file, nested, ours
from feat_ros.runtime.handover import Rounds
from feat_ros.runtime.hardware import Hardware, require_ros_name
from feat_ros.safety.thresholds import Safety
from feat_ros.task.disturbance import Disturbance

DEFAULT_POLICY = "feat_plus"
BODY_CHANGES = (
    "delay",
    "mass",
    "friction",
    "strength",
    "payload",
    "joint_strength",
    "joint_friction",
    "joint_damping",
    "push",
    "roughness",
)
SENSOR_FAULTS = tuple(name for name in Disturbance.model_fields if name not in BODY_CHANGES)
THIS_HOST_ONLY = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
PATHS = ("record", "out", "summary")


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
    shield: Switch | None = Field(
        None, description="true, false or a shield's file; by default the shipped one on hardware and with train:=robot"
    )
    train: Annotated[Literal["false", "sim", "robot"], BeforeValidator(_off_is_false)] = Field(
        "false", description="sim: transfer in a private simulation; robot: in one fitted to the running robot"
    )
    method: Method | None = Field(
        None, description="the trainer's method: robust, adapt, cpo, feat, cpo_plus or feat_plus"
    )
    steps: Whole | None = Field(None, ge=1, description="the steps of each of the trainer's transfers")
    out: str | None = Field(None, description="the trainer's run folder; by default a new one under runs/")
    resume: bool = Field(False, description="the trainer goes on from the checkpoint in `out`")
    lockstep: bool = Field(
        False, description="the simulator waits for each command: repeatable, and as fast as it can go"
    )
    duration: float = Field(0.0, ge=0, le=1e9, description="seconds of robot time until a clean exit; 0 runs on")
    seed: Seed = Field(0, description="seeds the start states, the noise and the trainer")
    config: str | None = Field(
        None, description="a YAML file with any of these, and `hardware`, `safety`, `training` and `adaptation`"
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
    use_sim_time: bool = Field(False, description="with robot:=hardware: the robot is a simulator that runs on /clock")
    cmd_vel_stamped: bool = Field(False, description="cmd_vel carries TwistStamped, not Twist")
    accept_policies: bool = Field(False, description="take a policy that any node publishes on policy/update")
    despite_scores: str | None = Field(
        None, description="on hardware: the name or identity of a policy that may run although its stored scores fail"
    )
    hardware: Hardware = Hardware()
    safety: Safety = Safety()
    adaptation: Rounds = Rounds()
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
        return THIS_HOST_ONLY if self.discovery == "localhost" else {}

    @property
    def noisy(self) -> bool:
        """Whether the noise node runs."""
        return self.simulated or any(map(self.departs, SENSOR_FAULTS))


ARGUMENTS = {name: str(field.description) for name, field in GraphSettings.model_fields.items() if field.description}


def _read(path: Path, namespace: str = "") -> dict[str, Any]:
    """A config file of ours, or a ROS parameters file."""
    saved = read_yaml(path)
    if is_parameters_file(saved):
        saved = ours(from_parameters_file(saved, namespace, path), GraphSettings.model_fields)
    saved = relative_to_file(saved, path, names=("policy", "brake", "shield"), paths=PATHS)
    validate(GraphSettings, saved, path)
    return saved


def from_ros(parameters: Iterable[tuple[str, Any] | str], namespace: str = "") -> dict[str, Any]:
    """The graph's settings among ROS parameters, each a name with its value or the path of a file. The last wins."""
    found: dict[str, Any] = {}
    for parameter in parameters:
        found |= flat(dict([parameter]) if isinstance(parameter, tuple) else _read(absolute(parameter), namespace))
    return ours(nested(found), GraphSettings.model_fields)


def resolve(arguments: dict[str, Any]) -> GraphSettings:
    """The arguments over the config file over the defaults. An empty argument counts as not given."""
    given = {name: value for name, value in arguments.items() if value not in ("", None)}
    stated = validate(GraphSettings, given, "argument")
    saved: dict[str, Any] = {}
    if stated.config:
        path = locate(stated.config, "config", ".yaml")
        saved = _read(path, stated.namespace)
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
