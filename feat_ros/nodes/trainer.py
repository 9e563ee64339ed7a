"""Trains beside the running robot, and hands each new policy to the controller."""

import signal
import time
from contextlib import ExitStack
from typing import Any

from std_msgs.msg import Float64, UInt8MultiArray

from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.loop_node import EXIT_SIGNALS, LATCHED
from feat_ros.nodes.messages import Diagnostics, policy_message
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.training.folder import has_checkpoint
from feat_ros.training.judging import handover_refusal
from feat_ros.training.loop import open_run, optimise
from feat_ros.training.run import Run

SIM_DEFAULTS = {"steps": 100 * 4096, "threads": 1}
LOG_SECONDS = 2.0


class TrainingNode(GraphNode):
    """What `train:=sim` and `train:=robot` share."""

    def __init__(self, mode: str) -> None:
        super().__init__("trainer")
        settings = self.settings
        if settings.train != mode or not settings.out:
            raise InputError(f"this node needs train:={mode}, and a folder in out:=DIR")
        self.out = absolute(settings.out)
        stated = settings.model_dump(include={"method", "steps"}, exclude_none=True)
        self.given: dict[str, Any] = settings.training | stated
        self.updates = self.create_publisher(UInt8MultiArray, "policy/update", LATCHED)
        self.figures = {
            name: self.create_publisher(Float64, f"trainer/{name}", LATCHED)
            for name in ("progress", "return", "cost", "information")
        }
        self.diagnostics, self.logged = Diagnostics(self), 0.0
        self.is_training = False

    def work(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        """A signal ends training at its next checkpoint, and other work at once. Every file is written whole."""
        for number in EXIT_SIGNALS:
            signal.signal(number, self.interrupt)
        try:
            self.work()
        except KeyboardInterrupt:
            self.log.info(f"stopped early; go on with out:={self.out} resume:=true")
        for number in EXIT_SIGNALS:
            signal.signal(number, self.leave)
        super().run()  # a latched policy lives only as long as its publisher

    def interrupt(self, *_: object) -> None:
        if self.leaving_since is None:
            self.leave()
            if not self.is_training:
                raise KeyboardInterrupt

    def pause(self) -> None:
        self.spin_round(0)
        if self.finished():
            raise KeyboardInterrupt

    def keep(self, policy: Policy) -> None:
        self.updates.publish(policy_message(policy.data, self.membership.identity))

    def watch(self, run: Run, row: dict[str, float]) -> bool:
        row = row | {"progress": run.iteration / run.settings.iterations}
        for name, publisher in self.figures.items():
            publisher.publish(Float64(data=float(row[name])))
        text = f"{row['progress']:.0%} of training  return {row['return']:.0f}  cost {row['cost']:.4f}"
        self.diagnostics.publish(0, text, row)
        if time.monotonic() - self.logged >= LOG_SECONDS:
            self.logged = time.monotonic()
            self.log.info(text)
        self.spin_round(0)
        self.is_training = run.iteration < run.settings.iterations
        if not self.is_training:
            self.pause()  # judging is long
        return self.finished()


class Trainer(TrainingNode):
    """One transfer, under the graph's own disturbances."""

    def __init__(self) -> None:
        super().__init__("sim")
        settings, given = self.settings, self.given
        if not (settings.resume and has_checkpoint(self.out)):
            start = {"seed": settings.seed, "source": settings.policy}
            given = SIM_DEFAULTS | settings.disturbance().model_dump() | start | given
        self.stack = ExitStack()
        self.training, self.folder = self.stack.enter_context(open_run(self.out, given, settings.resume, "training"))

    def work(self) -> None:
        if not (path := optimise(self.training, self.folder, self.watch)):
            raise KeyboardInterrupt
        if refusal := handover_refusal(self.training, self.deployment.policy):
            self.log.warning(f"keeping the running policy, since {path} was refused: {refusal}")
        else:
            self.keep(load_policy(path))
            self.log.info(f"wrote {path}, and handed it to the controller")

    def close(self) -> None:
        self.stack.close()
