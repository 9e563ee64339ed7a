"""Answers sensor samples with the policy's torques."""

import time
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String, UInt8MultiArray

from feat_ros.core.errors import InputError
from feat_ros.nodes.base import BACKLOG, LATCHED, RELIABLE, GraphNode
from feat_ros.nodes.messages import ArrayPublisher, Diagnostics, doubles, listen_to_sensors, set_stamp
from feat_ros.runtime.control import Control
from feat_ros.runtime.hardware import NOISY_TOPICS
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.steps import PolicyStep
from feat_ros.safety.gate import Mode


class Controller(GraphNode):
    """New policies are loaded and checked on the executor's thread, and taken up between two periods."""

    changeable = ("policy",)

    def __init__(self) -> None:
        super().__init__("controller")
        deployment, settings = self.deployment, self.settings
        self.learning = settings.train == "robot"
        policy = (
            Policy(deployment.policy.data, deployment.policy.origin, unclipped=True)
            if self.learning
            else deployment.policy
        )
        self.control = Control(policy, settings.seed)
        self.message = JointState(name=deployment.mdp.robot.joints)
        self.commands = self.create_publisher(JointState, "policy/command", RELIABLE)
        self.versions = self.create_publisher(String, "policy/version", LATCHED)
        self.diagnostics = Diagnostics(self)
        self.announced: Policy | None = None
        self.idle = False
        topics = NOISY_TOPICS if settings.noisy else deployment.topics
        listen_to_sensors(self.listen, topics, deployment.assembler(after_noise=settings.noisy), self.on_sample)
        self.create_subscription(UInt8MultiArray, "policy/update", self.on_update, LATCHED)
        if not settings.lockstep:  # there arming comes with a new episode, which clears the memory in step
            self.create_subscription(
                String, "safety/state", lambda m: setattr(self, "idle", m.data != Mode.ARMED), LATCHED
            )
        if self.learning:
            self.policy_steps = ArrayPublisher(self, "policy/step", BACKLOG)
            self.create_subscription(
                Bool, "policy/explore", lambda m: setattr(self.control, "exploring", m.data), LATCHED
            )

    def on_sample(self, sample: Sample) -> None:
        if self.idle:
            self.control.forget()  # its commands are not being applied
        previous = self.control.last
        if decision := self.control.answer(sample):
            set_stamp(self.message, sample.stamp)
            self.message.effort = doubles(decision.torque)
            self.commands.publish(self.message)
            if self.learning and decision is not previous:
                self.policy_steps.publish(PolicyStep.pack(decision))

    def on_update(self, message: UInt8MultiArray) -> None:
        try:
            self.control.offer(Policy(bytes(message.data), "policy/update", self.learning))
        except InputError as error:
            self.log.error(f"refused a new policy, and the running one carries on: {error}")
            self.diagnostics.publish(1, f"refused: {error}", {"policy": self.control.policy.identity})

    def change(self, values: dict[str, Any]) -> None:
        self.control.offer(load_policy(str(values["policy"]), self.learning))

    def tick(self) -> float:
        if (policy := self.control.policy) is not self.announced:
            self.announced = policy
            self.versions.publish(String(data=policy.identity))
            self.log.info(f"running policy {policy.identity} from {policy.origin}")
        return super().tick()

    def finished(self) -> bool:
        """After a signal it keeps answering for a moment, so that the monitor brakes in its own time."""
        return self.leaving_since is not None and (self.idle or time.monotonic() - self.leaving_since > 0.3)
