"""One run under the monitor, from the first sample to the exit: its clock, lockstep, the deadman and the ending."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Feed, Sample
from feat_ros.runtime.stamps import SECOND
from feat_ros.safety.clocks import Clock
from feat_ros.safety.deadman import Duty, Heartbeat
from feat_ros.safety.gate import Mode
from feat_ros.safety.monitor import NO_COMMANDS, Monitor

DEADMAN_SECONDS = 1.0  # of its silence, which are a fault
DURATION_OVER, SHUTTING_DOWN = "the duration is over", "shutting down"  # the reasons of a run's last stop
ENDING_PATIENCE = 1.0  # seconds for which the last stop waits for a paused simulator
REPEAT_PATIENCE = 1.0  # seconds for which a lockstep simulator's last sample shows that it is alive


class Surroundings(Protocol):
    """What a run needs of the node around it."""

    def send(self, output: Array) -> None: ...

    def ros_time(self) -> float: ...

    def graph_problem(self, automatic: bool) -> str | None:
        """Why the other nodes are not ready for arming."""


class MonitoredRun:
    """`steady` gives steady time. In lockstep each sample gets one output, since the simulator steps for each."""

    def __init__(
        self, monitor: Monitor, around: Surroundings, clock: Clock, steady: Callable[[], float], duration: float = 0.0
    ) -> None:
        self.monitor, self.gate = monitor, monitor.gate
        self.closing_figures: dict[str, Any] | None = None  # those at the moment that the exit began
        self._around, self._clock, self._steady, self._duration = around, clock, steady, duration
        self._lockstep = monitor.assembler.lockstep
        self._refusal = ""  # of the last automatic arming
        self._early: tuple[int, Array] | None = None  # a command that overtook its sample
        self._answered = -1  # a stamp
        self._restarted: str | None = None  # the episode that the simulator has been asked to end
        self._unsensed = 0.0  # robot time goes on when the sensors do not
        self._deadman_heard = self._sampled = -math.inf
        self._last_beat: tuple[float, Heartbeat] | None = None  # when it was given
        self._ticked, self._first_command = self._now(), steady()
        monitor.assembler.on_reading = self._on_reading

    @property
    def finished(self) -> bool:
        return self.closing_figures is not None and self.gate.mode is Mode.STOPPED

    @property
    def needs_reset(self) -> bool:
        """Whether a stop holds until someone resets it."""
        return self.gate.mode is Mode.STOPPED and not (self.closing_figures or self.monitor.wants_restart)

    @property
    def waiting_for(self) -> str:
        """Why a simulation has not armed itself yet."""
        if not self.monitor.wants_arming:
            return ""
        return NO_COMMANDS if self.monitor.commands_silent(self._now()) else self._refusal

    def on_sample(self, sample: Sample) -> None:
        self._sampled = self._steady()
        output = self.monitor.sample(sample, self._now(), self._steady())
        last = self._end_if_due()
        self._send(output if last is None else last)
        if self._early:
            early, self._early = self._early, None
            self.on_command(*early, may_wait=self._lockstep)

    def on_command(self, stamp: int, command: Array, may_wait: bool = True) -> None:
        monitor, latest = self.monitor, self.monitor.latest
        if self._lockstep and latest and stamp < latest.stamp:
            return
        if may_wait and self._is_early(stamp):
            self._early = stamp, command
            return
        self._early = None
        if self._lockstep and self.gate.mode is Mode.ARMED:  # the simulator repeats a sample while a trainer thinks
            self._clock.keep_waiting(self._steady())
        if not monitor.commands:
            self._first_command = self._steady()
        if monitor.wants_arming:
            self._refusal = self._try_arming(automatic=True) or ""
        self._send(monitor.command(stamp, command, self._now(), self._steady()))

    def on_deadman(self, duty: Duty) -> None:
        if duty is Duty.WATCHING:
            self._deadman_heard = self._steady()
            return
        reason = "the deadman took over, since it did not hear the monitor"
        self._send(self.monitor.intervene(reason, self._now(), at_rest=duty is Duty.STOPPED))

    def tick(self) -> None:
        """Call it often, whether or not anything arrives."""
        monitor = self.monitor
        self._clock.hear_clock(self._around.ros_time(), self._steady())
        now = self._now()
        if self._simulator_waits() and monitor.commands_silent(now):
            for feed in monitor.assembler.feeds:  # its repeats are too far apart for the sensors' timeouts
                monitor.health.take(feed, now)
        self._send(monitor.watch(now))
        if self.gate.mode is Mode.ARMED and self._lacks_deadman():
            self._send(monitor.intervene("the deadman is silent", self._now()))
        if self.gate.sample is None and (monitor.commands or not monitor.simulated):
            self._unsensed += now - self._ticked
        self._ticked = now
        self._send(self._end_if_due())

    def arm(self) -> str | None:
        if self.gate.mode is Mode.ARMED or self.monitor.wants_restart:
            return None  # it is armed, or about to arm itself
        return self._try_arming(automatic=False)

    def stop(self) -> None:
        self._send(self.monitor.stop("stop requested", self._now()))

    def reset(self) -> str | None:
        if self.closing_figures:
            return "the monitor is shutting down"
        if self.gate.mode in (Mode.ARMED, Mode.BRAKING):
            return f"the monitor is {self.gate.mode}; reset it once it is STOPPED"
        self._send(self.monitor.reset(self._now()))
        return None

    def end(self) -> None:
        """Begin the exit, unless it has begun."""
        self._send(self._begin_exit(SHUTTING_DOWN))

    def release(self) -> None:
        """The last output of a run that has finished."""
        self._lockstep = self.gate.in_charge = False
        self._send(self.gate.release(self._now()))

    def heartbeat(self, graph: str, topics: list[str]) -> Heartbeat:
        stop = self.gate.last_will(self._now())
        if stop:
            stop = stop._replace(commands=self.monitor.assembler.wiring.to_robot(stop.commands))
        beat = Heartbeat(
            graph, self.gate.mode, self.gate.policy_drives, topics, self.gate.handling.safety.monitor_timeout, stop
        )
        self._last_beat = self._steady(), beat
        return beat

    def claim_restart(self) -> bool:
        """True once for each episode that the simulator must be asked to end."""
        latest = self.monitor.latest
        if not (latest and self._restart_due()) or self._restarted == latest.episode:
            return False
        self._restarted = latest.episode
        return True

    def _now(self) -> float:
        """Every decision begins by asking this, so none is made in ignorance of a stall."""
        self._notice_own_stall()
        return self._clock.now(self._steady())

    def _on_reading(self, feed: Feed) -> None:
        self._clock.hear_stamp(feed.stamp / SECOND, self._steady())
        self.monitor.health.take(feed, self._now())

    def _notice_own_stall(self) -> None:
        """After one, the deadman is in charge, and its word may not have arrived yet."""
        if self._last_beat is None or self.monitor.simulated:
            return
        given, beat = self._last_beat
        overdue = self._steady() - given - beat.timeout
        if beat.stop and overdue > 0:
            self._last_beat = None
            self.on_deadman(Duty.STOPPED if overdue > beat.stop.seconds else Duty.STOPPING)

    def _is_early(self, stamp: int) -> bool:
        """Whether to judge a command only after the next sample.

        The sample after a step of the robot's clock may reach the controller first. And after a stall of our
        own, a newer command may lie behind this one.
        """
        latest = self.monitor.latest
        if self._lockstep:
            return latest is None or stamp > latest.stamp
        return self.monitor.is_late(stamp)

    def _simulator_waits(self) -> bool:
        return self._lockstep and self._steady() - self._sampled < REPEAT_PATIENCE

    def _lacks_deadman(self) -> bool:
        return not self.monitor.simulated and self._steady() - self._deadman_heard > DEADMAN_SECONDS

    def _try_arming(self, automatic: bool) -> str | None:
        if self.closing_figures:
            return "the monitor is shutting down"
        problem = self.monitor.health.doubt(self._around.ros_time()) or self._around.graph_problem(automatic)
        if not problem and self._lacks_deadman():
            problem = "no deadman has answered on safety/deadman; is it running, and can it reach the drive?"
        return self.monitor.arm(self._now(), automatic, problem)

    def _send(self, output: Array | None) -> None:
        if output is None:
            return
        if self._lockstep and (latest := self.monitor.latest):
            if self._answered == latest.stamp or self._restart_due():
                return
            self._answered = latest.stamp
        self._around.send(output)

    def _restart_due(self) -> bool:
        """After a fall the simulator starts a new episode by itself."""
        monitor = self.monitor
        stopped = monitor.wants_restart and self.gate.mode is Mode.STOPPED
        return bool(stopped and monitor.latest and not monitor.mdp.upright.broken(monitor.latest.state))

    def _end_if_due(self) -> Array | None:
        elapsed = self.monitor.counts.periods * self.monitor.period + self._unsensed
        return self._begin_exit(DURATION_OVER) if 0 < self._duration <= elapsed + 1e-9 else None

    def _begin_exit(self, reason: str) -> Array | None:
        if self.closing_figures:
            return None
        self.closing_figures = self.monitor.figures() | {"wall_seconds": self._steady() - self._first_command}
        if not self._lockstep:
            self._clock.patience = ENDING_PATIENCE
        return self.monitor.stop(reason, self._now())
