"""The trainer of `train:=robot`: it gives the adaptation's loop a robot to drive and to record."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from rclpy.clock import Clock, ClockType
from std_msgs.msg import Bool, Float64MultiArray, String, UInt8MultiArray

from feat_ros.adapting.rounds import Adaptation
from feat_ros.bags.writer import BagWriter
from feat_ros.nodes.loop_node import BACKLOG, LATCHED, RELIABLE
from feat_ros.nodes.messages import policy_message, type_name
from feat_ros.nodes.recorder import STREAM, robot_streams, write_message
from feat_ros.nodes.trainer import TrainingNode
from feat_ros.runtime.handover import RENEW_SECONDS, Phase
from feat_ros.runtime.policy import Policy
from feat_ros.safety.period_record import PeriodRecord


class Adapter(TrainingNode):
    def __init__(self) -> None:
        super().__init__("robot")
        settings, deployment = self.settings, self.deployment
        hardware = None if settings.simulated else settings.hardware
        training = {"seed": settings.seed} | self.given
        self.adaptation = Adaptation(self.out, deployment.policy, settings.adaptation, training, hardware)
        self.phase, self.running = Phase.THINKING, ""  # the identity of the controller's policy
        self.bag: BagWriter | None = None
        self.records: deque[PeriodRecord] = deque()
        self.trials = self.create_publisher(UInt8MultiArray, "policy/trial", LATCHED)
        self.phases = self.create_publisher(String, "trainer/phase", RELIABLE)
        self.create_timer(RENEW_SECONDS, self.renew, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.kinds = {self.resolve_topic_name(name): kind for name, kind in robot_streams(deployment).items()}
        for topic, kind in self.kinds.items():
            self.listen(kind, topic, partial(self.on_robot, topic), STREAM, raw=True)
        self.listen(Float64MultiArray, "safety/period", self.on_period, BACKLOG)
        self.listen(String, "policy/version", lambda message: setattr(self, "running", message.data), LATCHED)
        self.create_publisher(Bool, "trainer/ready", LATCHED).publish(Bool(data=True))  # a simulation waits for it

    def work(self) -> None:
        try:
            self.adaptation.run(self, self.watch)
        finally:
            self.enter(Phase.DONE)
        self.log.info(f"finished; the last good policy, {self.adaptation.good.identity}, is in {self.out}")

    def drive(self, policy: Policy, bag: Path, is_enough: Callable[[list[PeriodRecord]], bool]) -> list[PeriodRecord]:
        on_trial = policy.identity != self.adaptation.good.identity
        if on_trial:
            self.trials.publish(policy_message(policy.data, self.membership.identity))
        self.enter(Phase.TRYING if on_trial else Phase.WATCHING)
        while self.running != policy.identity:
            self.wait()
        kept: list[PeriodRecord] = []
        topics = {topic: (type_name(kind), False) for topic, kind in self.kinds.items()}
        with closing(BagWriter(bag, topics, {"policy": policy.identity})) as self.bag:
            self.records.clear()
            while not (kept and is_enough(kept)):
                while not self.records:
                    self.wait()
                record = self.records.popleft()
                kept += [record] * (self.running == policy.identity)
            self.enter(Phase.THINKING)
        self.bag = None
        return kept

    def wait(self) -> None:
        self.spin_round()
        self.pause()

    def say(self, text: str) -> None:
        self.log.info(text)

    def enter(self, phase: Phase) -> None:
        self.phase = phase
        self.renew()

    def renew(self) -> None:
        self.phases.publish(String(data=str(self.phase)))

    def on_robot(self, topic: str, data: bytes, info: dict[str, int]) -> None:
        if self.bag:
            write_message(self.bag, topic, data, info)

    def on_period(self, message: Float64MultiArray) -> None:
        if self.bag:
            self.records.append(PeriodRecord.unpack(np.array(message.data)))
