"""The simulated robot, in real time or in lockstep."""

import math
import time

import numpy as np
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import RELIABLE
from feat_ros.nodes.messages import SensorPublisher
from feat_ros.runtime.handover import Phase, PhaseLease
from feat_ros.runtime.hardware import SIM_TOPICS
from feat_ros.runtime.stamps import SECOND
from feat_ros.sim.scene import scene_of
from feat_ros.sim.simulated_robot import SimulatedRobot

REPEAT_SECONDS = 0.05
QUIET_SECONDS = 0.5


class Simulator(GraphNode):
    """While it waits, it repeats its sample, stamp and all.

    It waits for the first command. In lockstep it waits for each, and for a trainer that is thinking.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        self.lockstep = self.settings.lockstep
        scene = scene_of(self.deployment.policy)
        self.robot = SimulatedRobot(
            scene, self.settings, self.settings.seed, self.lockstep, SECOND if self.lockstep else time.time_ns()
        )
        self.sensors = SensorPublisher(self, SIM_TOPICS, scene.robot)
        self.listen(Float64MultiArray, SIM_TOPICS.commands, self.on_command, RELIABLE)
        self.create_service(Trigger, "sim/reset", self.on_reset)
        self.create_service(Trigger, "sim/push", self.on_push)
        self.trainer = PhaseLease()
        if self.settings.train == "robot":
            self.follow_trainer(self.trainer)
        self.started, self.usable, self.step_owed = False, True, False
        self.due = self.commanded = 0.0

    def on_command(self, message: Float64MultiArray) -> None:
        was_usable, self.usable = self.usable, self.robot.command(np.array(message.data))
        if not self.usable:
            if was_usable:
                self.log.error("ignoring commands that are not finite, or not one for each joint")
            return
        self.commanded = time.monotonic()
        if self.lockstep:
            self.step_owed = True
        elif not self.started:
            self.started, self.due = True, self.commanded + self.robot.seconds

    def on_reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        with self.lock:
            self.robot.reset()
            self.publish()
        return Trigger.Response(success=True, message=f"episode {self.robot.episode}")

    def on_push(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        with self.lock:
            self.robot.push()
        return Trigger.Response(success=True)

    def publish(self) -> None:
        self.sensors.publish(self.robot.sample(), self.robot.torque)
        if not self.started:
            self.due = time.monotonic() + REPEAT_SECONDS

    def tick(self) -> float:
        now = time.monotonic()
        if self.step_owed and not self.trainer.holds(Phase.THINKING, now):
            self.step_owed = False
            self.robot.advance()
            self.publish()
        elif now >= self.due:
            if self.started:
                driven = self.robot.output.any() and not self.robot.timed_out
                self.robot.advance()
                self.due = max(
                    self.due + self.robot.seconds, now + self.robot.seconds / 2
                )  # slip; a burst would act as delay
                if driven and self.robot.timed_out:
                    self.log.warning("no commands are arriving; the drive damps its joints")
            self.publish()
        return self.due - time.monotonic()

    def finished(self) -> bool:
        """After a signal the robot lives on until the monitor has stopped it."""
        last = max(self.commanded, self.leaving_since or math.inf)
        return self.monitor_has_left() or time.monotonic() - last > QUIET_SECONDS
