"""Reading ROS's sensor messages, live or from a bag, by their field names alone."""

from typing import Any

from feat_ros.runtime.readings import Assembler, Sample
from feat_ros.runtime.stamps import SECOND

IMU_FIELDS = [(field, f"{field}_covariance") for field in ("orientation", "angular_velocity")]


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * SECOND + stamp.nanosec)


class SensorReader:
    """Each method feeds the assembler one message, and returns the sample that this completes, if any."""

    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler

    def imu(self, message: Any) -> Sample | None:
        q, w = message.orientation, message.angular_velocity
        lacking = next((field for field, covariance in IMU_FIELDS if getattr(message, covariance)[0] == -1), None)
        return self._assembler.imu(stamp_of(message), (q.x, q.y, q.z, q.w, w.x, w.y, w.z), lacking)

    def odom(self, message: Any) -> Sample | None:
        p, q, v = message.pose.pose.position, message.pose.pose.orientation, message.twist.twist.linear
        return self._assembler.odom(stamp_of(message), (p.x, p.y, p.z, q.x, q.y, q.z, q.w, v.x, v.y, v.z))

    def joints(self, message: Any) -> Sample | None:
        episode = message.header.frame_id
        return self._assembler.joints(stamp_of(message), episode, message.name, message.position, message.velocity)
