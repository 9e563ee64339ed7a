"""Stops the robot when the monitor falls silent. It learns all that it needs from the monitor's heartbeat."""

import os
import time
from contextlib import suppress

from std_msgs.msg import String

from feat_ros.nodes.loop_node import LATCHED, RELIABLE, LoopNode
from feat_ros.nodes.messages import OutputPublisher
from feat_ros.nodes.priority import DEADMAN_PRIORITY
from feat_ros.safety.clocks import Clock, FollowingClock
from feat_ros.safety.deadman import Deadman, Duty, Heartbeat

WATCH_SECONDS, ANSWER_SECONDS = 0.01, 0.1
PAUSE_PATIENCE = 1.0  # seconds for which a stop waits for a paused simulator


class DeadmanNode(LoopNode):
    """One that a launcher started leaves with its monitor. One that was started by hand serves graph after graph."""

    priority = DEADMAN_PRIORITY

    def __init__(self) -> None:
        super().__init__("deadman")
        if self.membership.launcher:
            with suppress(PermissionError):
                os.setsid()  # Ctrl-Z, or a kill of the terminal's whole job, must not reach it
        self.deadman = Deadman()
        self.clock = FollowingClock(PAUSE_PATIENCE) if self.get_parameter("use_sim_time").value else Clock()
        self.outputs: dict[tuple[str, ...], OutputPublisher] = {}  # by their topics
        self.answers = self.create_publisher(String, "safety/deadman", RELIABLE)
        self.answered, self.told = 0.0, Duty.WATCHING
        self.listen(String, "safety/heartbeat", self.on_heartbeat, LATCHED)

    def on_heartbeat(self, message: String) -> None:
        try:
            beat = Heartbeat.from_json(message.data)
        except (ValueError, TypeError, KeyError):
            self.log.error("ignoring a heartbeat that cannot be read; run the same release as the monitor")
            return
        if self.membership.identity in ("", beat.graph):
            self.deadman.hear(beat, time.monotonic())
            if tuple(beat.topics) not in self.outputs:
                self.outputs[tuple(beat.topics)] = OutputPublisher(self, beat.topics)

    def tick(self) -> float:
        deadman, steady = self.deadman, time.monotonic()
        if deadman.beat is None:
            return super().tick()
        self.clock.hear_stamp(self.ros_time(), steady)
        outputs = self.outputs[tuple(deadman.beat.topics)]
        if (command := deadman.command(steady, self.clock.now(steady))) is not None:
            outputs.publish(command)
        changed = deadman.duty is not self.told
        if changed or steady - self.answered >= ANSWER_SECONDS:
            self.answered, self.told = steady, deadman.duty
            able = not self.leaving_since and outputs.is_heard()
            if able or deadman.duty is not Duty.WATCHING:
                self.answers.publish(String(data=f"{deadman.duty} {deadman.beat.graph}"))
        if changed and deadman.duty is Duty.STOPPING:
            self.log.error("the monitor is silent; stopping the robot without sensors")
        return WATCH_SECONDS

    def finished(self) -> bool:
        if self.deadman.needed:
            return False
        orphaned = self.membership.launcher and self.deadman.beat and not self.publishers_of("safety/heartbeat")
        return bool(self.leaving_since or orphaned)
