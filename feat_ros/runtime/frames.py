"""Between what an IMU and odometry report and the base's part of a state, in both directions."""

import math

from feat_ros.core import rotation
from feat_ros.core.arrays import Array
from feat_ros.runtime.hardware import Hardware
from feat_ros.runtime.stamps import StampClock
from feat_ros.task.robot import YAW_RATE, Robot

type Values = tuple[float, ...]
# An IMU reading is the quaternion x, y, z, w and the turn rates.
# An odometry reading is the position, the quaternion and the linear velocity.


def to_readings(state: Array, robot: Robot) -> tuple[Values, Values]:
    """The IMU and odometry readings of a state, with the velocity in the body frame."""
    x, y, height, roll, pitch, yaw, vx, vy, vz, *rates = state[: YAW_RATE + 1].tolist()
    orientation = _quaternion(roll, pitch, yaw)
    velocity = rotation.rotate(rotation.inverse(orientation), (vx, vy, vz))
    return (*orientation, *rates), (x, y, height + robot.height_zero, *orientation, *velocity)


class BaseFrame:
    """Gives the signals from `x` to `yaw_rate`.

    With `aligned`, the sensors share the model's world frame, as a simulation's do. A real IMU's heading is
    arbitrary, and odometry has another, which may be reset. There, forward is where the robot faced when it was
    armed (for a planar base, wherever it faces), and x and y add up the velocity from then on.
    """

    def __init__(self, robot: Robot, hardware: Hardware, aligned: bool) -> None:
        self.driven = False  # until then, the robot's own place and heading are the origin
        self._robot, self._hardware, self._aligned = robot, hardware, aligned
        self._planar = robot.base == "planar"
        self._mounting = _quaternion(*hardware.imu_mounting) if any(hardware.imu_mounting) else None
        self._stamps = StampClock()
        self._heading = 0.0
        self._place = self._pace = (0.0, 0.0)

    def signals(self, stamp: int, imu: Values, odom: Values) -> Values:
        """Without odometry, `odom` is empty, and the place and the velocity read zero."""
        orientation, rates = _unit(imu[:4]), imu[4:]
        if self._mounting:
            orientation = rotation.multiply(orientation, rotation.inverse(self._mounting))
            rates = rotation.rotate(self._mounting, rates)
        roll, pitch, yaw = map(float, rotation.angles(orientation, self._planar))
        floor = self._hardware.odom_floor + self._robot.height_zero
        velocity = self._velocity(orientation, yaw, odom) if odom else (0.0, 0.0, 0.0)
        x, y, z = odom[:3] or (0.0, 0.0, floor)
        if not self._aligned:
            if self._planar or not self.driven:
                self._heading = yaw
            velocity = _turned(velocity, -self._heading)
            yaw = math.remainder(yaw - self._heading, math.tau)
            x, y = self._reckon(stamp, velocity)
        return x, y, z - floor, roll, pitch, yaw, *velocity, *rates

    def _velocity(self, orientation: Values, yaw: float, odom: Values) -> Values:
        """In the IMU's world frame."""
        if self._hardware.odom_velocity_frame == "body":
            return rotation.rotate(orientation, odom[7:])
        odometry_yaw = float(rotation.angles(odom[3:7], self._planar)[2])
        return _turned(odom[7:], yaw - odometry_yaw)

    def _reckon(self, stamp: int, velocity: Values) -> tuple[float, float]:
        seconds = self._stamps.advance(stamp)
        (x, y), (last_vx, last_vy), (vx, vy, _) = self._place, self._pace, velocity
        moved = x + seconds * (last_vx + vx) / 2, y + seconds * (last_vy + vy) / 2
        self._place, self._pace = moved if self.driven else (0.0, 0.0), (vx, vy)
        return self._place


def _quaternion(roll: float, pitch: float, yaw: float) -> Values:
    return tuple(map(float, rotation.quaternion(roll, pitch, yaw)))


def _unit(quaternion: Values) -> Values:
    length = math.hypot(*quaternion)
    return tuple(part / length for part in quaternion)


def _turned(vector: Values, yaw: float) -> Values:
    (x, y, z), cos, sin = vector, math.cos(yaw), math.sin(yaw)
    return cos * x - sin * y, sin * x + cos * y, z
