"""Trains beside the running robot, and hands each new policy to the controller."""

import signal
import time
from contextlib import ExitStack
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from std_msgs.msg import Bool, Float64, Float64MultiArray, UInt8MultiArray

from feat_ros.core.errors import InputError
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import BACKLOG, LATCHED, RELIABLE
from feat_ros.nodes.messages import Diagnostics, policy_message
from feat_ros.runtime.handover import RENEW_SECONDS
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.steps import MonitorStep, PolicyStep
from feat_ros.training import on_robot
from feat_ros.training.folder import has_checkpoint
from feat_ros.training.judging import handover_refusal
from feat_ros.training.loop import open_run, optimise
from feat_ros.training.robot_steps import Joiner
from feat_ros.training.run import Run

SIM_DEFAULTS = {"steps": 100 * 4096, "threads": 1}
LOG_SECONDS = 2.0


class Trainer(GraphNode):
    def __init__(self) -> None:
        super().__init__("trainer")
        settings = self.settings
        if settings.train == "false" or not settings.out:
            raise InputError("the trainer needs train:=sim or train:=robot, and a folder in out:=DIR")
        self.on_robot = settings.train == "robot"
        stated = settings.model_dump(include={"method", "steps"}, exclude_none=True)
        given: dict[str, Any] = settings.training | stated
        if not (settings.resume and has_checkpoint(settings.out)):
            defaults = on_robot.DEFAULTS if self.on_robot else SIM_DEFAULTS
            given = (
                defaults
                | settings.disturbance().model_dump()
                | {"seed": settings.seed, "source": settings.policy}
                | given
            )
        self.stack = ExitStack()
        learns_from = "robot" if self.on_robot else "simulation"
        self.training, self.folder = self.stack.enter_context(
            open_run(settings.out, given, settings.resume, "training", learns_from)
        )
        self.updates = self.create_publisher(UInt8MultiArray, "policy/update", LATCHED)
        self.figures = {
            name: self.create_publisher(Float64, f"trainer/{name}", LATCHED)
            for name in ("progress", "return", "cost", "information")
        }
        self.diagnostics, self.logged = Diagnostics(self), 0.0
        if self.on_robot:
            mdp = self.deployment.mdp
            self.joiner, self.learner = Joiner(mdp), on_robot.RobotTrainer(self.training, self.folder)
            self.stack.callback(self.learner.save)
            self.trials = self.create_publisher(UInt8MultiArray, "policy/trial", LATCHED)
            self.explore = self.create_publisher(Bool, "policy/explore", RELIABLE)
            self.create_timer(RENEW_SECONDS, self.renew, clock=Clock(clock_type=ClockType.STEADY_TIME))
            sizes = len(mdp.observed), len(mdp.robot.joints)
            self.listen(
                Float64MultiArray,
                "policy/step",
                lambda m: self.joiner.add_policy_step(PolicyStep.unpack(np.array(m.data), *sizes)),
                BACKLOG,
            )
            self.good: Policy | None = None
            self.start_trial()
            self.listen(Float64MultiArray, "safety/step", self.on_monitor_step, BACKLOG)

    def run(self) -> None:
        if not self.on_robot:
            self.transfer()
            signal.signal(signal.SIGINT, self.leave)
        super().run()  # a latched policy lives only as long as its publisher

    def transfer(self) -> None:
        def watch(run: Run, row: dict[str, float]) -> bool:
            self.report(row)
            self.spin_round(0)
            if run.iteration == run.settings.iterations:  # judging is long, and comes after the last checkpoint
                signal.signal(signal.SIGINT, signal.default_int_handler)
            return self.finished()

        if not (path := optimise(self.training, self.folder, watch)):
            self.log.info(f"stopped early; go on with out:={self.folder.path} resume:=true")
        elif refusal := handover_refusal(self.training, self.deployment.policy):
            self.log.warning(f"keeping the running policy, since {path} was refused: {refusal}")
        else:
            self.hand_over(load_policy(path))
            self.log.info(f"wrote {path}, and handed it to the controller")

    def on_monitor_step(self, message: Float64MultiArray) -> None:
        if step := self.joiner.add_monitor_step(MonitorStep.unpack(np.array(message.data))):
            self.learner.add(step)

    def tick(self) -> float:
        if self.on_robot and self.joiner.driving and (row := self.learner.advance()):
            self.start_trial()
            self.report(row)
            if reasons := " ".join(self.learner.reasons):
                self.log.warning(f"back to the last good policy, {self.learner.good.identity}: {reasons}")
            if self.learner.done:
                self.log.info(f"finished; the last good policy is in {self.folder.path}")
        return super().tick()

    def hand_over(self, policy: Policy) -> None:
        self.updates.publish(policy_message(policy.data, self.membership.identity))

    def start_trial(self) -> None:
        if self.learner.good is not self.good:
            self.good = self.learner.good
            self.hand_over(self.good)
        self.trials.publish(policy_message(self.learner.policy.data, self.membership.identity))

    def renew(self) -> None:
        """The controller explores only while it keeps hearing this."""
        self.explore.publish(Bool(data=not self.learner.done and not self.leaving_since))

    def report(self, row: dict[str, float]) -> None:
        row = row | {"progress": min(1.0, row["steps"] / self.training.settings.steps)}
        for name, publisher in self.figures.items():
            publisher.publish(Float64(data=float(row[name])))
        text = f"{row['progress']:.0%} of training  return {row['return']:.0f}  cost {row['cost']:.4f}"
        self.diagnostics.publish(0, text, row)
        if time.monotonic() - self.logged >= LOG_SECONDS:
            self.logged = time.monotonic()
            self.log.info(text)

    def close(self) -> None:
        self.stack.close()
