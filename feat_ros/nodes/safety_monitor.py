"""The only publisher of torques."""

import time
from collections.abc import Callable

import numpy as np
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from feat_ros.core.arrays import Array
from feat_ros.nodes.base import BACKLOG, RELIABLE, GraphNode
from feat_ros.nodes.messages import ArrayPublisher, listen_to_sensors, stamp_of
from feat_ros.nodes.status import Status
from feat_ros.runtime.readings import SECOND, Sample
from feat_ros.runtime.steps import Driver, MonitorStep
from feat_ros.safety.gate import Mode

WATCH_SECONDS = 0.005
AWAIT_SECONDS = 20.0
STALL_SECONDS = 5.0  # in lockstep, the watchdog's clock starts to run after this long without a step


class SafetyMonitor(GraphNode):
    def __init__(self) -> None:
        super().__init__("safety_monitor")
        deployment, settings = self.deployment, self.settings
        self.monitor, self.lockstep = deployment.monitor(), settings.lockstep
        self.gate, self.joints = self.monitor.gate, list(deployment.mdp.robot.joints)
        self.status = Status(self, self.monitor)
        self.torques = ArrayPublisher(self, deployment.topics.commands)
        self.monitor_steps = ArrayPublisher(self, "safety/step", BACKLOG) if settings.train == "robot" else None
        self.restarts = self.create_client(Trigger, "sim/reset") if settings.simulated else None
        self.restarted: str | None = None  # the episode that the simulator has been asked to end
        self.early: JointState | None = None  # in lockstep, a command that overtook its sample
        self.answered = self.newest = self.reported = -1  # stamps
        self.stepped = self.ticked = time.monotonic()
        self.stalled = self.unheard = 0.0
        self.patience_ends = self.ticked + AWAIT_SECONDS
        listen_to_sensors(self.listen, deployment.topics, self.monitor.assembler, self.on_sample, self.now)
        self.listen(JointState, "policy/command", self.on_command, RELIABLE)
        for name, action in (("arm", self.arm), ("stop", self.stop), ("reset", self.reset)):
            self.create_service(
                Trigger, f"safety/{name}", lambda request, response, action=action: self.respond(action)
            )

    def now(self, stamp: int = -1) -> float:
        """Steady time. In lockstep it is robot time, plus any long stall."""
        wall = time.monotonic()
        if not self.lockstep:
            return wall
        stall = max(0.0, wall - self.stepped - STALL_SECONDS)
        if stamp > self.newest:
            self.newest, self.stepped, self.stalled, stall = stamp, wall, self.stalled + stall, 0.0
        return self.newest / SECOND + self.stalled + stall

    def send(self, torque: Array | None) -> None:
        """In lockstep each sample gets one torque, since the simulator takes a step for each."""
        if torque is None:
            return
        if self.lockstep and (latest := self.monitor.latest):
            if self.answered == latest.stamp or self.restart_due():
                return
            self.answered = latest.stamp
        wiring = self.deployment.wiring
        self.torques.publish((torque * wiring.signs)[wiring.order])

    def on_sample(self, sample: Sample) -> None:
        monitor, periods, before = self.monitor, self.monitor.counts.periods, self.gate.mode
        torque = monitor.sample(sample, self.now(), time.monotonic())
        self.send(torque if (last := self.end_if_due()) is None else last)
        driven = (Mode.ARMED, Mode.BRAKING)
        if (
            before in driven
            and self.gate.mode is not Mode.ARMED
            and (before is Mode.ARMED or monitor.counts.periods > periods)
        ):
            self.report(sample.stamp, Driver.FAULT_STOP if monitor.by_fault else Driver.REQUESTED_STOP)
        if self.early:
            command, self.early = self.early, None
            self.on_command(command)

    def on_command(self, message: JointState) -> None:
        monitor, stamp, now = self.monitor, stamp_of(message), self.now()
        if self.lockstep and (monitor.latest is None or stamp != monitor.latest.stamp):
            self.early = message if monitor.latest is None or stamp > monitor.latest.stamp else None
            return
        if monitor.wants_arming and (refusal := self.arm(answering=True)):
            self.status.waiting_for = refusal
        torque = np.array(message.effort)
        if message.name != self.joints:
            efforts = dict(zip(message.name, message.effort, strict=False))
            torque = np.array([efforts.get(joint, np.nan) for joint in self.joints])
        self.send(monitor.command(stamp, torque, now, time.monotonic()))
        if self.gate.mode is Mode.ARMED:
            self.report(stamp, Driver.POLICY)

    def report(self, stamp: int, driver: Driver) -> None:
        if self.monitor_steps and self.monitor.latest and stamp != self.reported:
            self.reported = stamp
            self.monitor_steps.publish(
                MonitorStep(stamp, driver, self.monitor.counts.episodes, self.monitor.latest.state).pack()
            )

    def arm(self, answering: bool = False) -> str | None:
        if not answering and (self.gate.mode is Mode.ARMED or self.monitor.wants_restart):
            return None  # it is armed, or about to arm itself
        publisher, topic, problem = self.torques.publisher, self.torques.publisher.topic_name, None
        if self.count_publishers(topic) > 1:
            others = {info.node_name for info in self.get_publishers_info_by_topic(topic)} - {self.get_name()}
            problem = f"another node already publishes torques on {topic}: {', '.join(others) or 'a second monitor'}"
        elif not publisher.get_subscription_count():
            problem = f"nothing subscribes to {topic}; is the effort controller active?"
        elif answering and time.monotonic() < self.patience_ends:  # so that they miss nothing
            if self.settings.record and not self.count_publishers("recorder/ready"):
                problem = "waiting for the recorder"
            elif self.monitor_steps and not self.count_subscribers("safety/step"):
                problem = "waiting for the trainer"
        return self.monitor.arm(self.now(), answering, problem)

    def stop(self) -> None:
        self.send(self.monitor.stop("stop requested", self.now()))

    def reset(self) -> str | None:
        if self.gate.mode in (Mode.ARMED, Mode.BRAKING):
            return f"the monitor is {self.gate.mode}; reset it once it is STOPPED"
        self.send(self.monitor.reset(self.now()))
        return None

    def respond(self, action: Callable[[], str | None]) -> Trigger.Response:
        with self.lock:
            refusal = action()
            self.status.update()
        if refusal:
            self.log.warning(f"refused: {refusal}")
        return Trigger.Response(success=not refusal, message=refusal or str(self.gate.mode))

    def restart_due(self) -> bool:
        """Whether the simulator needs asking for a new episode. After a fall it starts one by itself."""
        monitor = self.monitor
        stopped = monitor.wants_restart and self.gate.mode is Mode.STOPPED
        return bool(stopped and monitor.latest and not self.deployment.mdp.upright.broken(monitor.latest.state))

    def end_if_due(self) -> Array | None:
        monitor, duration = self.monitor, self.settings.duration
        timed_out = duration and monitor.counts.periods * monitor.period + self.unheard >= duration - 1e-9
        if monitor.ending or not (timed_out or self.leaving_since):
            return None
        monitor.ending = True
        self.status.close_counts()
        return monitor.stop("the duration is over" if timed_out else "shutting down", self.now())

    def tick(self) -> float:
        monitor, wall = self.monitor, time.monotonic()
        self.send(monitor.watch(self.now()))
        if self.gate.sample is None and (monitor.commands or not monitor.simulated):
            self.unheard += wall - self.ticked  # robot time goes on when the sensors do not
        self.ticked = wall
        self.send(self.end_if_due())
        if self.restarts and monitor.latest and self.restart_due() and self.restarted != monitor.latest.episode:
            self.restarted = monitor.latest.episode
            self.restarts.call_async(Trigger.Request())
        self.status.update()
        return WATCH_SECONDS

    def finished(self) -> bool:
        return self.monitor.ending and self.gate.mode is Mode.STOPPED

    def close(self) -> None:
        self.lockstep, self.gate.sample = False, None
        self.send(self.gate.stop("the monitor failed", self.now()))
        while self.gate.mode is Mode.BRAKING:  # only after a crash; cutting torque at speed could flip the robot
            time.sleep(WATCH_SECONDS)
            self.send(self.gate.sense(None, self.now()))
        self.send(self.gate.release(self.now()))
        self.torques.publisher.wait_for_all_acked(Duration(seconds=0.3))
        self.status.finish()
