"""The monitor's settings: the `safety` section of a config file."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from feat_ros.core.config import Settings
from feat_ros.task.definition import Bound

Share = Annotated[float, Field(ge=0, le=1)]


class Safety(Settings):
    timeout_periods: float = Field(1.8, ge=1.2, le=20)  # control periods of silence that count as a fault
    least_timeout: float = Field(0.09, ge=0, le=1)  # seconds; Linux can stall a process for tens of milliseconds
    max_age: float = Field(0.1, gt=0, le=2)  # seconds by which a reading may come later than the promptest
    monitor_timeout: float = Field(0.075, ge=0.05, le=2)  # seconds of the monitor's silence until the deadman acts
    ease_in: float = Field(0.5, ge=0, le=10)  # seconds over which the policy's torque rises after arming, on hardware
    joint_margin: float = Field(0.7, ge=0)  # rad past a joint's range; the model's stops are soft
    hard_limits: tuple[Bound, ...] = ()  # on top of the task's
    cost_window: float = Field(10.0, gt=0, le=3600)  # seconds
    cost_budget: Share | dict[str, Share] | None = None  # on hardware, for all or by name; by default each limit
    arm_pose_tolerance: PositiveFloat = 0.5  # rad from the start pose
    arm_tilt_tolerance: PositiveFloat = 0.3  # rad
    rest_speed: PositiveFloat = 0.1  # m/s of the base
    rest_joint_speed: PositiveFloat = 1.0  # rad/s
