"""Answers sensor samples with the policy's torques or targets."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import String, UInt8MultiArray

from feat_ros.core.errors import InputError
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import LATCHED, RELIABLE
from feat_ros.nodes.messages import (
    Diagnostics,
    command_field,
    doubles,
    listen_to_sensors,
    sender_of,
    set_stamp,
)
from feat_ros.nodes.priority import CONTROLLER_PRIORITY
from feat_ros.runtime.control import Control
from feat_ros.runtime.handover import Handover
from feat_ros.runtime.hardware import NOISY_TOPICS
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Sample


class Controller(GraphNode):
    """New policies are loaded and checked on the executor's thread, and taken up between two periods."""

    changeable = ("policy",)
    priority_on_hardware = CONTROLLER_PRIORITY

    def __init__(self) -> None:
        super().__init__("controller")
        deployment, settings = self.deployment, self.settings
        deployment.require_trust(deployment.policy)
        self.control = Control(deployment.policy)
        self.handover = Handover(self.control)
        self.message = JointState(name=deployment.mdp.robot.joints)
        self.message.header.frame_id = self.membership.identity
        self.commands = self.create_publisher(JointState, "policy/command", RELIABLE)
        self.versions = self.create_publisher(String, "policy/version", LATCHED)
        self.diagnostics = Diagnostics(self)
        self.announced: Policy | None = None
        assembler = deployment.assembler(after_noise=settings.noisy)
        self.follow_monitor(assembler)
        self.steering = deployment.steering()
        self.follow_operator(self.steering)
        listen_to_sensors(self.listen, NOISY_TOPICS if settings.noisy else deployment.topics, assembler, self.on_sample)
        updates = partial(self.on_policy, "policy/update", self.handover.offer_good)
        self.create_subscription(UInt8MultiArray, "policy/update", updates, LATCHED)
        if settings.train == "robot":
            trials = partial(self.on_policy, "policy/trial", self.handover.offer_trial)
            self.create_subscription(UInt8MultiArray, "policy/trial", trials, LATCHED)
            self.follow_trainer(self.handover.lease)

    @property
    def drives(self) -> bool:
        return bool(self.heartbeat and self.heartbeat.policy_drives)

    def on_sample(self, sample: Sample) -> None:
        if self.heartbeat is None and not self.settings.simulated:
            return  # it would not hear of the arming, nor take its heading then
        if not self.drives and not self.settings.lockstep:  # there a new episode clears it, in step
            self.control.forget()  # its commands are not being applied
        now = time.monotonic()
        self.handover.apply(now)
        if decision := self.control.answer(sample, self.steering.command(sample.stamp, now)):
            set_stamp(self.message, sample.stamp)
            setattr(self.message, command_field(self.control.mdp), doubles(decision.command))
            self.commands.publish(self.message)

    def on_policy(self, topic: str, offer: Callable[[Policy], None], message: UInt8MultiArray) -> None:
        from_our_trainer = self.settings.train != "false" and sender_of(message) == self.membership.identity
        try:
            if not (from_our_trainer or self.settings.accept_policies):
                raise InputError(f"{topic} takes a policy from outside the graph only with accept_policies:=true")
            policy = Policy(bytes(message.data), topic)
            if not from_our_trainer:
                self.deployment.require_trust(policy)
            offer(policy)
        except InputError as error:
            self.log.error(f"refused a new policy, and the running one carries on: {error}")
            self.diagnostics.publish(1, f"refused: {error}", {"policy": self.control.policy.identity})

    def change(self, values: dict[str, Any]) -> None:
        policy = load_policy(str(values["policy"]))
        self.deployment.require_trust(policy)
        self.handover.offer_good(policy)

    def tick(self) -> float:
        if (policy := self.control.policy) is not self.announced:
            self.announced = policy
            self.versions.publish(String(data=policy.identity))
            self.log.info(f"running policy {policy.identity} from {policy.origin}")
        return super().tick()

    def finished(self) -> bool:
        """After a signal it keeps answering for a moment, so that the monitor brakes in its own time."""
        if self.leaving_since is None:
            return False
        return not self.drives or time.monotonic() - self.leaving_since > 0.3
