"""The task file: a model, what the policy observes, its reward and its constraints."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from feat_ros.core.config import Settings, Whole, read_yaml, validate
from feat_ros.core.files import absolute, locate
from feat_ros.task.disturbance import Span, within

GYMNASIUM, MENAGERIE = PROVIDERS = ("gymnasium:", "menagerie:")
BRAKE_TASK = "brake"
MAX_CONSTRAINTS = 16
TASK_VERSION = 2  # in version 1, sensor faults scale a joint's angle from zero, and not from its start pose
COMMANDS = ("vx", "vy", "yaw_rate")

# One number for all joints, a list in their order, or a mapping from names, in which `*` matches any text.
PerJoint = float | tuple[float, ...] | dict[str, float]


class Bound(Settings):
    """A range that a signal, or every signal of a group, should stay in."""

    signal: str
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if (self.min is None and self.max is None) or self.low >= self.high:
            raise ValueError("give `min`, `max` or both, with `min` below `max`")
        return self

    @property
    def low(self) -> float:
        return -math.inf if self.min is None else self.min

    @property
    def high(self) -> float:
        return math.inf if self.max is None else self.max


class Constraint(Bound):
    """A step outside the range costs 1, and the mean cost per step must stay under `limit`."""

    limit: Annotated[float, Field(ge=0, le=1)]
    ramp: PositiveFloat | None = None  # how far inside the range the smooth bound starts to rise


class RewardTerm(Settings):
    """`weight * shape(signal - target)`, summed over a group. Also takes `action` and `alive`.

    The shape `exp` is `exp(-(error / width)²)`, where the squares of a group's errors are summed first.
    """

    signal: str
    weight: float
    shape: Literal["linear", "abs", "square", "exp"] = "linear"
    target: PerJoint | Literal["start"] = 0.0
    width: PositiveFloat = 0.5


class Drive(Settings):
    """Position control: a joint's target is its start angle plus `scale` times the action."""

    kp: PerJoint  # N·m/rad
    kd: PerJoint  # N·m·s/rad
    scale: PerJoint = 0.5  # rad
    lying: PerJoint  # a pose in which the robot rests on the ground with its motors off
    torque_limit: PerJoint | None = None  # N·m, for a model without motors; its own clamps apply as well


class Commands(Settings):
    """The ranges that commands are drawn from, in m/s and rad/s."""

    vx: Annotated[Span, within(-100, 100)] = (0.0, 0.0)
    vy: Annotated[Span, within(-100, 100)] = (0.0, 0.0)
    yaw_rate: Annotated[Span, within(-100, 100)] = (0.0, 0.0)
    seconds: Annotated[Span, within(0.01, 1e6)] = (5.0, 5.0)  # that each lasts
    still: Annotated[float, Field(ge=0, le=1)] = 0.1  # the share of them that are zero

    @property
    def ranges(self) -> tuple[Span, Span, Span]:
        return self.vx, self.vy, self.yaw_rate

    @property
    def any(self) -> bool:
        return any(span != (0, 0) for span in self.ranges)


class Gait(Settings):
    """A rhythm for the feet, kept by a clock inside the policy.

    At a zero command every foot stays down, unless the base is moving: after a push, or until it has slowed down.
    """

    CLOCK_SIZE: ClassVar[int] = 2  # the sine and cosine of the phase, which fade to zero at rest
    STILL: ClassVar[float] = 0.02  # a command counts as zero if no part of it is larger
    DRIFT: ClassVar[float] = 0.15  # m/s along x or y at which the steps fade in; at twice this they are whole

    seconds: PositiveFloat  # of one stride
    offsets: tuple[Annotated[float, Field(ge=0, lt=1)], ...]  # when each foot lifts, as a share of the stride
    swing: Annotated[float, Field(gt=0, lt=1)] = 0.5  # the share of the stride that a foot is in the air
    lift: PositiveFloat  # metres, at the top of the swing
    spread: NonNegativeFloat = 0.0  # metres by which the first sketch of the gait sets each foot further out


class Start(Settings):
    """The start pose, where it differs from the model's, and the scatter around it."""

    keyframe: str | None = None  # one of the model's, which `pose` then changes
    pose: dict[str, float] = {}
    position_noise: NonNegativeFloat = 0.0  # uniform, ± this
    velocity_noise: NonNegativeFloat = 0.0  # normal, with this deviation


class Stuck(Settings):
    """A robot has fallen when the running mean of its roll or pitch is this far out in its `upright` range."""

    lean: Annotated[float, Field(gt=0, le=1)] = 0.5  # 0 is the middle of the range, and 1 its edge
    seconds: PositiveFloat = 1.5  # the running mean's time constant


class Task(Settings):
    format_version: Annotated[Whole, Field(ge=1, le=TASK_VERSION)] = TASK_VERSION
    name: str
    model: str
    control_period: Annotated[float, Field(ge=0.001, le=1)]
    episode_steps: Annotated[Whole, Field(ge=1, le=100_000)] = 1000
    drive: Drive | None = None  # without one, actions are torques
    commands: Commands = Commands()
    feet: tuple[str, ...] = ()  # geoms
    gait: Gait | None = None
    observation: Annotated[tuple[str, ...], Field(min_length=1)]
    last_action: bool = False  # the policy remembers it
    history: Annotated[Whole, Field(ge=0, le=64)] = 0  # earlier observations and actions that it remembers
    estimated: tuple[str, ...] = ()  # signals that its state filter learns to infer
    privileged: tuple[str, ...] = ()  # further signals for the critics alone
    symmetric: bool = False  # the robot and its task are the same left and right, so the networks are too
    reported: tuple[str, ...] = ()  # signals whose means an evaluation gives
    reward: Annotated[tuple[RewardTerm, ...], Field(min_length=1)]
    constraints: Annotated[dict[str, Constraint], Field(min_length=1, max_length=MAX_CONSTRAINTS)]
    upright: Annotated[tuple[Bound, ...], Field(min_length=1)]  # leaving any of these is a fall
    stuck: Stuck = Stuck()
    fall_ends_episode: bool = False
    hard_limits: tuple[Bound, ...] = ()  # the monitor brakes outside these, or outside `upright`
    start: Start = Start()
    pretraining: dict[str, Any] = {}  # settings that suit this task, in place of the method's
    transfer: dict[str, Any] = {}  # and those for a transfer

    @model_validator(mode="after")
    def _measurable(self) -> Self:
        if "speed" in self.observation:
            raise ValueError("observation: no sensor reports 'speed'; observe 'vx'")
        if "last_action" in self.observation:
            raise ValueError("observation: the policy keeps its last action itself; write `last_action: true`")
        if len(set(self.feet)) < len(self.feet):
            raise ValueError("feet: a name is repeated; keep one")
        if self.gait and (not self.feet or len(self.gait.offsets) != len(self.feet)):
            raise ValueError("gait.offsets needs one entry for each of `feet`")
        return self

    @property
    def named_signals(self) -> set[str]:
        bounds = (*self.constraints.values(), *self.upright, *self.hard_limits)
        rewarded = {term.signal for term in self.reward} - {"action", "alive"}
        listed = (*self.observation, *self.estimated, *self.privileged, *self.reported)
        return {*listed, *rewarded, *(bound.signal for bound in bounds)}

    @property
    def is_brake(self) -> bool:
        return self.name == BRAKE_TASK

    def with_limit(self, limit: float | None) -> Self:
        """This task with the limit of its first constraint replaced."""
        if limit is None:
            return self
        name, first = next(iter(self.constraints.items()))
        changed = self.constraints | {name: first.model_copy(update={"limit": limit})}
        return self.model_copy(update={"constraints": changed})

    def braking(self) -> Self:
        """The same robot, rewarded for coming to rest and needing no torque to stay there."""
        reward = (
            *(RewardTerm(signal=name, weight=-1, shape="abs") for name in ("vx", "vy")),
            RewardTerm(signal="alive", weight=10),
            *(RewardTerm(signal=name, weight=-20, shape="square") for name in ("roll", "pitch")),
            RewardTerm(signal="joints.velocity", weight=-0.08, shape="abs"),
            RewardTerm(signal="action", weight=-0.3, shape="square"),
        )
        steps = math.ceil(3 / self.control_period)
        changes = {
            "name": BRAKE_TASK,
            "reward": reward,
            "commands": Commands(),
            "episode_steps": steps,
            "fall_ends_episode": False,
            "pretraining": {},
            "transfer": {},
        }
        return self.model_copy(update=changes)


def load_task(name: str | Path) -> Task:
    """A shipped task by name, or a task file. `extends` takes missing keys from one other task."""
    path = locate(name, "config/tasks", ".yaml")
    data = _read(path)
    if "extends" in data:
        data = _read(locate(str(data.pop("extends")), "config/tasks", ".yaml", path.parent)) | data
    return validate(Task, data, path)


def _read(path: Path) -> dict[str, object]:
    data = {"name": path.stem, **read_yaml(path)}
    if isinstance(model := data.get("model"), str) and not model.startswith(PROVIDERS):
        data["model"] = str(absolute(model, path.parent))
    return data
